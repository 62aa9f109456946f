#include "rules/evidence/naming.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

std::string_view right_call(Family family) {
  switch (family) {
    case Family::Malloc:
      return "use cudaFree";
    case Family::Pool:
      return "use cudaFreeAsync or cudaFree";
    case Family::HostAlloc:
      return "use cudaFreeHost";
    case Family::Registered:
      return "use cudaHostUnregister, and then free the memory as it was allocated";
    case Family::Mapped:
      return "use cuMemUnmap";
    case Family::Foreign:
      return "close the handle that it came from; its owner frees it";
    case Family::Module:
      break;
  }
  return "remove the call: a device variable is never freed";
}

bool may_free(Family call, Family memory) {
  const auto interchangeable = [](Family family) { return family == Family::Malloc || family == Family::Pool; };
  return call == memory || (interchangeable(call) && interchangeable(memory));
}

class BadFree : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    const auto* free = call.as<Free>();
    if (free == nullptr || !call.rejected()) return nullptr;
    const Pointer& pointer = free->pointer;
    const Allocation* allocation = run_.allocations.find(pointer);
    const bool known_mistake =
        pointer.freed || is_pageable(pointer.kind) ||
        (allocation != nullptr && (pointer.offset() != 0 || !may_free(free->family, allocation->family)));
    if (!known_mistake) return nullptr;
    if (allocation != nullptr && allocation->freed_early != nullptr) {
      rules::relate(*allocation->freed_early, "it is also freed a second time", locate(call.place.stack));
      return allocation->freed_early;
    }
    // A reset leaves every later free without its memory.
    const bool after_reset = allocation != nullptr && allocation->freed_by_reset;

    const Key key = key_of(after_reset ? allocation->freed.stack : call.place.stack, after_reset ? 1 : 0);
    if (Finding* known = repeat(key)) return known;

    std::string name = argument_text(run_, call.place, Role::Destination);
    name = code(name.empty() ? name_of(run_, call.place.call, pointer) : name, "a pointer");
    Finding& finding = report(key, call, "");
    if (pointer.freed) {
      describe_second_free(finding, call, name, allocation);
    } else if (allocation == nullptr) {
      finding.message = fmt::format("{} is given {} in {}, which CUDA does not own", call.place.api, name,
                                    memory_phrase(pointer.kind));
      finding.fix = pointer.kind != MemoryKind::HostHeap ? "remove the call, or pass the device's pointer"
                    : comes_from_new(run_, pointer)      ? "use delete, or pass the device's pointer"
                                                         : "use free, or pass the device's pointer";
    } else if (!may_free(free->family, allocation->family)) {
      finding.message = fmt::format("{} cannot free {}, which {}", call.place.api, name, provenance(*allocation));
      finding.fix = right_call(allocation->family);
    } else {
      finding.message = fmt::format("{} is given a pointer {} into an allocation of {}", call.place.api,
                                    counted(pointer.offset(), "byte"), pointer.size);
      finding.fix = fmt::format("keep the pointer that {} returned, and free only that", allocation->made.api);
    }
    relate(finding, "allocated here", allocation != nullptr ? allocation->made.stack : pointer.allocated_at);
    return &finding;
  }

  Finding* explain_host_free(const HostFreedCudaMemory& freed) override {
    const Key key = key_of(freed.stack);
    if (Finding* known = repeat(key)) return known;
    const Allocation* allocation = run_.allocations.find(freed.pointer);
    if (allocation == nullptr) return nullptr;
    const std::string name = code(name_of(run_, *allocation), "a pointer");
    Finding& finding = report(key, now(freed.stack),
                              fmt::format("free or delete is given {}, which {}", name, provenance(*allocation)));
    if (allocation->family == Family::Registered) {
      finding.message = fmt::format("{} is freed while it is still registered with CUDA", name);
      finding.severity = Severity::Warning;
    }
    relate(finding, allocation->family == Family::Registered ? "registered here" : "allocated here",
           allocation->made.stack);
    finding.fix = right_call(allocation->family);
    return &finding;
  }

  static std::string provenance(const Allocation& allocation) {
    return allocation.made ? fmt::format("comes from {}", allocation.made.api) : "is a device variable";
  }

  void describe_second_free(Finding& finding, const Call& call, const std::string& name, const Allocation* allocation) {
    if (allocation != nullptr && allocation->freed_by_reset) {
      finding.message = fmt::format("{} frees {} after cudaDeviceReset destroyed it", call.place.api, name);
      relate(finding, "the reset frees every allocation here", allocation->freed.stack);
      finding.fix = "free before the reset, and let owners go out of scope before it";
      return;
    }
    finding.message = fmt::format("{} frees {} a second time", call.place.api, name);
    finding.fix = "free it once, and set the pointer to null when you do";
    if (allocation == nullptr) return;
    const Location first = locate(allocation->freed.stack);
    rules::relate(finding, "first freed here", first);
    if (first.function == finding.location.function && first.function.find('~') != std::string::npos) {
      finding.fix =
          "two objects own the same memory: delete the copy constructor and assignment, or make them copy the data";
    }
  }
};

}  // namespace

RuleDefinition bad_free() {
  return {"Memory is freed twice, from the middle, or by the wrong function", Stage::Misuse, make<BadFree>};
}

}  // namespace cuvet::rules
