#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "rules/evidence/bad_access.h"
#include "rules/finding_log.h"
#include "rules/model/run.h"

namespace cuvet::rules {

// A sticky error that no bad access explains.
struct KernelFault {
  const Call& seen_by;
  std::span<LaunchRecord* const> suspects;
};

// Rules are offered each symptom in this order, and the first to explain it has it alone.
enum class Stage : std::uint8_t {
  Cause,    // traces the symptom to an earlier or deeper mistake
  Misuse,   // names what is wrong with the pointer
  Symptom,  // reports it as it is
};

class Rule {
 public:
  struct Setup {
    std::string_view name;
    Severity severity;
    Run& run;
    FindingLog& log;
  };

  explicit Rule(const Setup& setup) : run_(setup.run), log_(setup.log), name_(setup.name), severity_(setup.severity) {}
  virtual ~Rule() = default;

  // Each returns the finding that explains the symptom, or null to leave it to the next rule.
  // Every call of the user's own code comes here, so the common answer must be quick.
  virtual Finding* explain_call(const Call&) { return nullptr; }
  // A failed call of the user's own code that no rule found a mistake in.
  virtual Finding* explain_failure(const Call&) { return nullptr; }
  virtual Finding* explain_access(const BadAccess&) { return nullptr; }
  virtual Finding* explain_kernel_fault(const KernelFault&) { return nullptr; }
  // `inside` is the call that crashed, if any.
  virtual Finding* explain_host_fault(const HostFault&, const Call* /*inside*/) { return nullptr; }
  virtual Finding* explain_early_access(const EarlyAccess&) { return nullptr; }
  virtual Finding* explain_host_free(const HostFreedCudaMemory&) { return nullptr; }

  // Every call, libraries' too, once it has been explained.
  virtual void observe(const Call&) {}
  virtual void finish() {}

 protected:
  Key key_of(StackId stack, std::uint64_t detail = 0) { return {log_.line_of(stack), detail}; }
  Finding* find(const Key& key) { return log_.find(name_, key); }
  // Counts another occurrence of a finding, if there is one.
  Finding* repeat(const Key& key, std::uint64_t times = 1);

  Finding& draft(const Key& key, const Place& place, std::string message);
  Finding& report(const Key& key, const Place& place, std::string message);
  // Also says how the call failed.
  Finding& report(const Key& key, const Call& call, std::string message);
  // At the kernel's line, with the launch as a related place.
  Finding& report(const Key& key, const BadAccess& access, std::string message);
  // At the first suspect, naming all.
  Finding& report(const KernelFault& fault, std::string_view what);

  Location locate(StackId stack) { return stack == 0 ? Location{} : run_.program.locate(stack); }
  // The kernel's line if it is known and the user's own, or else the launch.
  Location place_in_kernel(const Location& line, const LaunchRecord* launch);
  void relate(Finding& finding, std::string label, StackId stack);
  // For events that carry no time.
  Place now(StackId stack) const { return {0, stack, run_.last_call.time_ns + 1, {}}; }

  Run& run_;
  FindingLog& log_;

 private:
  std::string_view name_;
  Severity severity_;
};

// Bounds how often costly questions are asked about one call site.
class Budget {
 public:
  bool allows(std::uint64_t site) { return ++spent_[site] <= kTries; }

 private:
  static constexpr std::uint64_t kTries = 32;
  std::unordered_map<std::uint64_t, std::uint64_t> spent_;
};

// What each catalog/some_rule.cpp returns from its function some_rule().
struct RuleDefinition {
  std::string_view summary;
  Stage stage = Stage::Misuse;
  std::unique_ptr<Rule> (*make)(const Rule::Setup&) = nullptr;
  Severity severity = Severity::Error;
  bool on_by_default = true;
};

template <typename Kind>
std::unique_ptr<Rule> make(const Rule::Setup& setup) {
  return std::make_unique<Kind>(setup);
}

}  // namespace cuvet::rules
