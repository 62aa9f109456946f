#include "rules/rule.h"

#include <set>

#include "rules/evidence/wording.h"

namespace cuvet::rules {

Finding* Rule::repeat(const Key& key, std::uint64_t times) {
  Finding* finding = find(key);
  if (finding != nullptr) finding->count += times;
  return finding;
}

Finding& Rule::draft(const Key& key, const Place& place, std::string message) {
  Finding& finding = log_.draft(name_, key, place);
  finding.severity = severity_;
  finding.message = std::move(message);
  return finding;
}

Finding& Rule::report(const Key& key, const Place& place, std::string message) {
  Finding& finding = draft(key, place, std::move(message));
  log_.publish(finding);
  return finding;
}

Finding& Rule::report(const Key& key, const Call& call, std::string message) {
  Finding& finding = report(key, call.place, std::move(message));
  if (call.rejected()) add_note(finding, outcome_of(call));
  return finding;
}

Finding& Rule::report(const Key& key, const BadAccess& access, std::string message) {
  Finding& finding = report(key, access.launch != nullptr ? access.launch->place : now(0), std::move(message));
  finding.count = access.count;
  const bool users_line = access.location.line != 0 && access.location.owner == Owner::User;
  if (users_line || access.launch == nullptr) {
    if (finding.location.line != access.location.line) rules::relate(finding, "launched here", finding.location);
    finding.location = access.location;
    finding.stack.insert(finding.stack.begin(), access.location);
  }
  add_note(finding, witness_of(access));
  return finding;
}

Finding& Rule::report(const KernelFault& fault, std::string_view what) {
  std::set<KernelId> kernels;
  for (const LaunchRecord* suspect : fault.suspects) kernels.insert(suspect->launch.kernel);
  const Place& place = fault.suspects.empty() ? fault.seen_by.place : fault.suspects.front()->place;
  if (Finding* known = repeat(key_of(place.stack))) return *known;

  std::string who = "a kernel";
  if (kernels.size() == 1) who = kernel_phrase(run_, *kernels.begin());
  if (kernels.size() > 1) who = fmt::format("one of {} kernels", kernels.size());
  Finding& finding = report(key_of(place.stack), place, fmt::format("{} faulted on {}", who, what));
  for (const LaunchRecord* suspect : fault.suspects) {
    const KernelSeen& kernel = run_.kernel(suspect->launch.kernel);
    const std::string name = kernel_phrase(run_, kernel.id);
    if (kernels.size() > 1 || suspect->place.stack != place.stack) {
      relate(finding, fmt::format("{} was not known to have finished", name), suspect->place.stack);
    }
    if (kernel.status == KernelStatus::Unchecked && !kernel.reason.empty()) {
      add_note(finding, fmt::format("{} ran without checks: {}", name, kernel.reason));
      if (finding.fix.empty()) finding.fix = fmt::format("to get the line and the thread, {}", kernel.remedy);
    }
  }
  if (finding.fix.empty()) {
    finding.fix = "check each pointer and size that the kernel is given against what it accesses";
  }
  return finding;
}

Location Rule::place_in_kernel(const Location& line, const LaunchRecord* launch) {
  return (line.line != 0 && line.owner == Owner::User) || launch == nullptr ? line : locate(launch->place.stack);
}

void Rule::relate(Finding& finding, std::string label, StackId stack) {
  const Location location = locate(stack);
  // Without lines, a place in the finding's own function adds nothing but its label.
  if (location.line == 0 || location != finding.location) rules::relate(finding, std::move(label), location);
}

}  // namespace cuvet::rules
