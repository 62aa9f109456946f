#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class UseAfterFree : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    for (const Side& side : call.sides()) {
      if (!side.pointer().freed || side.span() == 0 || !is_gone(side.pointer())) continue;
      if (Finding* known = repeat_for(side.pointer(), call.place.stack)) return known;
      const std::string message =
          fmt::format("{} {} {} {}", call.place.api, side.written ? "writes to" : "reads",
                      code(name_of(run_, call, side), fmt::format("its {}", side.role())), after(side.pointer()));
      return describe(report(key_for(side.pointer()), call, message), side.pointer());
    }
    return nullptr;
  }

  Finding* explain_access(const BadAccess& access) override {
    if (access.kind != Violation::Kind::Freed) return nullptr;
    const Pointer& pointer = access.origin.freed ? access.origin : access.address;
    if (Finding* known = repeat(key_for(pointer), access.count)) return known;
    const std::string message = fmt::format("{} {} through {} {}", kernel_phrase(run_, access.kernel),
                                            verb(access.access), origin_phrase(run_, access), after(pointer));
    return describe(report(key_for(pointer), access, message), pointer);
  }

  Finding* explain_host_fault(const HostFault& fault, const Call* /*inside*/) override {
    if (!fault.address.freed || is_device_only(fault.address.kind) || !is_gone(fault.address)) return nullptr;
    if (Finding* known = repeat_for(fault.address, fault.stack)) return known;
    const std::string message = fmt::format(
        "host code {} {} {}", fault.write ? "writes to" : "reads",
        code(name_of(run_, fault.id, fault.address), memory_phrase(fault.address.kind)), after(fault.address));
    return describe(report(key_for(fault.address), now(fault.stack), message), fault.address);
  }

  // Unregistered memory is still the host's, and a graph's allocations come back with each launch.
  bool is_gone(const Pointer& pointer) {
    const Allocation* allocation = run_.allocations.find(pointer);
    return allocation == nullptr || (allocation->family != Family::Registered && !allocation->captured);
  }

  // All uses of what one line freed too early are one mistake.
  Key key_for(const Pointer& pointer) {
    const Allocation* allocation = run_.allocations.find(pointer);
    return allocation != nullptr && allocation->freed ? key_of(allocation->freed.stack) : Key{0, pointer.allocated_at};
  }

  Finding* repeat_for(const Pointer& pointer, StackId use) {
    Finding* known = repeat(key_for(pointer));
    if (known != nullptr && known->count < 64) relate(*known, "used here too", use);
    return known;
  }

  std::string_view after(const Pointer& pointer) {
    const Allocation* allocation = run_.allocations.find(pointer);
    return allocation != nullptr && allocation->freed_by_reset ? "after cudaDeviceReset destroyed it"
                                                               : "after it was freed";
  }

  Finding* describe(Finding& finding, const Pointer& pointer) {
    Allocation* allocation = run_.allocations.find(pointer);
    if (allocation != nullptr) allocation->freed_early = &finding;
    const bool reset = allocation != nullptr && allocation->freed_by_reset;
    if (allocation != nullptr) {
      relate(finding, reset ? "the reset frees every allocation here" : "freed here", allocation->freed.stack);
    }
    relate(finding, fmt::format("its {} were allocated here", counted(pointer.size, "byte")),
           allocation != nullptr ? allocation->made.stack : pointer.allocated_at);
    const bool by_destructor =
        allocation != nullptr && locate(allocation->freed.stack).function.find('~') != std::string::npos;
    finding.fix =
        reset ? "call cudaDeviceReset only after the last use, or allocate again after it"
        : by_destructor
            ? "keep the owner alive until the last use; a temporary or a copy of it frees the memory when it goes"
            : "free the memory only after its last use";
    return &finding;
  }
};

}  // namespace

RuleDefinition use_after_free() { return {"Freed memory is used", Stage::Misuse, make<UseAfterFree>}; }

}  // namespace cuvet::rules
