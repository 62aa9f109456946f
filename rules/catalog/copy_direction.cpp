#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

std::string_view kind_name(bool to_device, bool from_device) {
  if (to_device) return from_device ? "cudaMemcpyDeviceToDevice" : "cudaMemcpyHostToDevice";
  return from_device ? "cudaMemcpyDeviceToHost" : "cudaMemcpyHostToHost";
}

bool is_misplaced(const Side& side) {
  const MemoryKind kind = side.pointer().kind;
  if (side.claim == Side::Claim::Device) return is_pageable(kind);
  return side.claim == Side::Claim::Host && is_device_only(kind);
}

class CopyDirection : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    const auto* copy = call.as<Copy>();
    if (copy == nullptr) return nullptr;
    const Side* wrong = nullptr;
    for (const Side& side : call.sides()) {
      if (side.pointer().freed) return nullptr;
      if (is_misplaced(side) && side.span() != 0) wrong = &side;
    }
    if (wrong == nullptr) return copy->direction == Direction::Invalid && call.rejected() ? blame_kind(call) : nullptr;
    // Where the device reads pageable memory, such a copy is what it claims to be.
    if (call.succeeded() && is_pageable(wrong->pointer().kind) && run_.device.limits.reads_pageable_memory) {
      return nullptr;
    }
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;

    Finding& finding =
        report(key, call,
               fmt::format("{} is told that its {} is on the {}, but {} points into {}", call.place.api, wrong->role(),
                           wrong->claim == Side::Claim::Device ? "device" : "host",
                           code(name_of(run_, call, *wrong), "it"), memory_phrase(wrong->pointer().kind)));
    const Side* other = call.opposite(*wrong);
    if (other != nullptr && (is_pageable(other->pointer().kind) || other->pointer().allocation != 0)) {
      add_note(finding,
               fmt::format("{} points into {}", code(name_of(run_, call, *other), fmt::format("the {}", other->role())),
                           memory_phrase(other->pointer().kind)));
    }
    const Allocation* allocation = run_.allocations.find(wrong->pointer());
    relate(finding, fmt::format("the {} is allocated here", wrong->role()),
           allocation != nullptr ? allocation->made.stack : wrong->pointer().allocated_at);
    if (call.succeeded() && does_what_was_meant(*wrong, other, allocation)) {
      finding.severity = Severity::Warning;
      add_note(finding, "this driver went by the pointers and made the copy, but CUDA leaves the result undefined");
    }
    finding.fix = fix(*copy, *wrong, other);
    return &finding;
  }

  // Data that the device holds is moved on the device. Otherwise a buffer on the host was meant, and is missed.
  static bool does_what_was_meant(const Side& wrong, const Side* other, const Allocation* allocation) {
    if (wrong.written || allocation == nullptr ||
        (other != nullptr && other->pointer().address == wrong.pointer().address)) {
      return false;
    }
    return !allocation->untouched_by_kernels() || allocation->copied_into(0, allocation->size);
  }

  std::string fix(const Copy& copy, const Side& wrong, const Side* other) {
    if (other == nullptr || other->region.named) {
      return fmt::format("pass a {} pointer as the {}, or correct the kind",
                         wrong.claim == Side::Claim::Device ? "device" : "host", wrong.role());
    }
    const auto on_device = [](const Region& region) {
      return is_device_only(region.pointer.kind) || region.pointer.kind == MemoryKind::Managed;
    };
    const bool to_device = on_device(copy.to), from_device = on_device(copy.from);
    const std::string_view kind = kind_name(to_device, from_device);
    if (!to_device && !from_device) {
      return "both are host memory: pass the device's pointer, or else use a plain assignment or memcpy";
    }
    if (to_device && from_device) {
      return fmt::format("both are device memory: pass the host's pointer, or else use {}", kind);
    }

    // An upload is meant if the device's buffer holds nothing yet, and a download if a kernel has had it.
    const Allocation* device = run_.allocations.find(to_device ? copy.to.pointer : copy.from.pointer);
    const bool holds_result = device != nullptr && device->first_launch != 0;
    return holds_result == to_device
               ? fmt::format(
                     "swap the first two arguments: the destination comes first (or, if they are right, use {})", kind)
               : fmt::format("use {}", kind);
  }

  Finding* blame_kind(const Call& call) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding = report(key, call, fmt::format("{} is given a kind that is no cudaMemcpyKind", call.place.api));
    finding.fix = "check the order of the arguments: the size comes before the kind";
    return &finding;
  }
};

}  // namespace

RuleDefinition copy_direction() {
  return {"The kind or argument order of a copy disagrees with its pointers", Stage::Misuse, make<CopyDirection>};
}

}  // namespace cuvet::rules
