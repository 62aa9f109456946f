#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interposer/events.h"
#include "rules/finding.h"
#include "rules/kernel_info.h"
#include "rules/program_info.h"

namespace cuvet {

struct RuleInfo {
  std::string_view name;
  std::string_view summary;
  Severity severity = Severity::Error;
  bool on_by_default = true;
  std::string_view page;  // the Markdown of docs/rules/NAME.md
};

// Sorted by name.
std::span<const RuleInfo> all_rules();

// Runs the rules over the events of one process.
class Checker {
 public:
  Checker(ProgramInfo& program, KernelInfo& kernels, const std::set<std::string>& enabled_rules);
  ~Checker();

  // `program` and `kernels` have been told of the event already.
  void observe(const Event& event);
  // The process is gone.
  void finish();

  // Those that are certain, causes first, in program order. Later events add to them, and never take one back.
  std::vector<Finding> findings() const;
  // Changes whenever a finding is added.
  std::size_t finding_count() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuvet
