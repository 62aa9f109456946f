#include "rules/evidence/host_for_device.h"

#include "rules/evidence/wording.h"
#include "rules/finding_log.h"

namespace cuvet::rules {
namespace {

// With device memory on its other side, a copy has a mistake of its own in its direction.
std::optional<Pointer> host_pointer_in(const Call& call) {
  if (!call.rejected()) return std::nullopt;
  if (const auto* free = call.as<Free>()) {
    return free->family == Family::Malloc && is_pageable(free->pointer.kind) ? std::optional(free->pointer)
                                                                             : std::nullopt;
  }
  std::optional<Pointer> found;
  for (const Side& side : call.sides()) {
    if (!is_pageable(side.pointer().kind)) return std::nullopt;
    if (side.claim == Side::Claim::Device) found = side.pointer();
  }
  return found;
}

std::optional<Pointer> host_pointer_in(const BadAccess& access) {
  const bool direct = access.is_stray() && access.from_argument() && !access.loaded;
  return direct && is_pageable(access.origin.kind) ? std::optional(access.origin) : std::nullopt;
}

}  // namespace

Finding* HostForDevice::continued(const Call& call) {
  return first_uses_.empty() ? nullptr
                             : continued(host_pointer_in(call), call.place.stack, std::string(call.place.api));
}

Finding* HostForDevice::continued(const BadAccess& access) {
  if (access.launch == nullptr) return nullptr;
  // A kernel's access may be reported after a later call's failure.
  const auto first = first_uses_.find({access.origin.address, access.origin.allocated_at});
  if (first == first_uses_.end() || first->second.finding->time_ns > access.launch->place.time_ns) return nullptr;
  return continued(host_pointer_in(access), access.launch->place.stack, kernel_phrase(run_, access.kernel));
}

Finding* HostForDevice::continued(const std::optional<Pointer>& pointer, StackId stack, const std::string& user) {
  const auto first = pointer ? first_uses_.find({pointer->address, pointer->allocated_at}) : first_uses_.end();
  // Repeats are counted by the rule.
  if (first == first_uses_.end() || first->second.stack == stack) return nullptr;
  relate(*first->second.finding, fmt::format("{} takes the same host address for the device's", user),
         run_.program.locate(stack));
  return first->second.finding;
}

bool HostForDevice::awaits_kernel(const Call& call, std::span<const Violation> unexplained) {
  const auto pointer = host_pointer_in(call);
  if (!pointer || first_uses_.contains({pointer->address, pointer->allocated_at})) return false;
  for (const Violation& violation : unexplained) {
    if (violation.origin.address == pointer->address) return true;
  }
  for (const LaunchRecord* launch : run_.launches.suspects()) {
    for (const Word& word : launch->launch.words) {
      if (word.value.address == pointer->address) return true;
    }
  }
  return false;
}

void HostForDevice::remember(const Call& call) {
  if (const auto pointer = call.cause != nullptr ? host_pointer_in(call) : std::nullopt)
    remember(*pointer, call.place, *call.cause);
}

void HostForDevice::remember(const BadAccess& access, Finding& finding) {
  if (const auto pointer = host_pointer_in(access)) remember(*pointer, access.launch->place, finding);
}

void HostForDevice::remember(const Pointer& pointer, const Place& place, Finding& finding) {
  constexpr std::size_t kMostAddresses = 256;
  // `&p` or a device variable's name is a mistake in each place that has it.
  const bool of_the_value =
      finding.rule == "copy-direction" || finding.rule == "host-pointer-in-kernel" || finding.rule == "invalid-pointer";
  if (!of_the_value || first_uses_.size() >= kMostAddresses) return;
  if (!first_uses_.try_emplace({pointer.address, pointer.allocated_at}, FirstUse{&finding, place.stack}).second) return;

  for (const Variable& variable : run_.program.pointers_into(place.call, pointer.address, pointer.address)) {
    const Allocation* lost = variable.address != 0 ? run_.allocations.stored_at(variable.address) : nullptr;
    if (lost == nullptr || lost->last_use) continue;
    relate(finding, fmt::format("`{}` gets device memory here, and is then overwritten", variable.name),
           run_.program.locate(lost->made.stack));
    finding.fix = fmt::format("do not assign to `{}` after {}; put the data there with cudaMemcpy", variable.name,
                              lost->made.api);
  }
}

}  // namespace cuvet::rules
