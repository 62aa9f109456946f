#include "rules/checker.h"

#include <algorithm>

#include "rules/evidence/host_for_device.h"
#include "rules/evidence/prediction.h"
#include "rules/evidence/wording.h"
#include "rules/model/open_calls.h"
#include "rules/rule.h"

namespace cuvet {
namespace rules {

#define CUVET_RULE(function, name, page) RuleDefinition function();
#include "rule_list.inc"
#undef CUVET_RULE

namespace {

struct CatalogEntry {
  std::string_view name, page;
  RuleDefinition definition;
};

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> entries = {
#define CUVET_RULE(function, name, page) {name, page, function()},
#include "rule_list.inc"
#undef CUVET_RULE
  };
  return entries;
}

// Launches with new arguments from one site that are judged from their PTX alone, when the kernel has no checks.
constexpr std::uint64_t kPredictedLaunches = 8;
// A kernel that never ends can send violations without any call returning.
constexpr std::size_t kLongestBatch = 256;
// In calls, for a program that does not wait for its kernels.
constexpr std::size_t kLongestWait = 32;

// A site's first bad access is sent at once, and its count only when the host has waited for the kernel.
bool completes_violations(const Call& call) {
  const auto* copy = call.as<Copy>();
  const bool fetches = copy != nullptr && !call.asynchronous && !is_device_only(copy->to.pointer.kind);
  return call.succeeded() &&
         (fetches || call.as<Wait>() != nullptr || call.as<Free>() != nullptr || call.as<Reset>() != nullptr);
}

// What a program does between a kernel's end and looking at its results.
bool collects_results(const Call& call) {
  const auto* copy = call.as<Copy>();
  return call.succeeded() && (call.as<Wait>() != nullptr || call.as<RecordEvent>() != nullptr ||
                              call.as<Other>() != nullptr || call.as<ReadLastError>() != nullptr ||
                              (copy != nullptr && !is_device_only(copy->to.pointer.kind) && !call.sides().empty() &&
                               !call.sides().front().overruns()));
}

// With no source, an overrun by a large share of a buffer comes from its size or from the kernel's. The buffer that
// the results are fetched into tells which.
bool awaits_results(const BadAccess& access) {
  return access.kind == Violation::Kind::OutOfBounds && access.space == Space::Global && access.location.line == 0 &&
         access.count * access.width * 8 >= access.origin.size;
}

// Turns events into symptoms, and offers each to the rules.
class Dispatcher {
 public:
  Dispatcher(ProgramInfo& program, KernelInfo& kernels, const std::set<std::string>& enabled)
      : run_(program, kernels), log_(program), calls_(program) {
    for (const Stage stage : {Stage::Cause, Stage::Misuse, Stage::Symptom}) {
      for (const CatalogEntry& entry : catalog()) {
        if (entry.definition.stage != stage || !enabled.contains(std::string(entry.name))) continue;
        rules_.push_back(entry.definition.make({entry.name, entry.definition.severity, run_, log_}));
      }
    }
  }

  template <typename Unused>
  void operator()(const Unused&) {}
  void operator()(const ReachedExit&) { run_.reached_exit = true; }
  void operator()(const Snapshot& snapshot) { calls_.note(snapshot); }
  void operator()(const ObjectLoaded& object) { run_.note(object); }
  void operator()(const DeviceSeen& device) { run_.device = device; }
  void operator()(const KernelSeen& kernel) { run_.seen_kernels[kernel.id] = kernel; }
  void operator()(const SymbolSeen& symbol) { run_.allocations.add(symbol); }
  void operator()(const CallEntered& entered) { calls_.enter(entered); }
  void operator()(const KernelRan& ran) { run_.launches.note(ran); }
  void operator()(const EarlyAccess& access) { ask(&Rule::explain_early_access, access); }

  void operator()(const BufferWritten& written) {
    if (Allocation* allocation = run_.allocations.find(written.allocation)) allocation->filled = written.bytes;
  }

  void operator()(const HostFreedCudaMemory& freed) {
    if (ask(&Rule::explain_host_free, freed) != nullptr) host_freed_ = freed.pointer.address;
    if (Allocation* allocation = run_.allocations.find(freed.pointer)) allocation->freed_wrongly = true;
  }

  void operator()(const Violation& violation) {
    const auto same = std::find_if(violations_.begin(), violations_.end(), [&](const Violation& other) {
      return other.kernel == violation.kernel && other.site == violation.site && other.kind == violation.kind &&
             other.address.address == violation.address.address;
    });
    if (same != violations_.end()) {
      same->count += violation.count;
      return;
    }
    violations_.push_back(violation);
    if (violations_.size() >= kLongestBatch) flush_violations();
  }

  void operator()(const CallReturned& returned) {
    Call* call = calls_.find(returned.id);
    if (call == nullptr) return;
    call->outcome = Call::Outcome::Returned;
    call->result = returned.result;
    call->allocated = returned.allocated;
    call->downloaded_words = returned.words;
    if (returned.result != kSuccess) call->error = returned.error;
    conclude(*call);
  }

  void operator()(const HostFault& fault) {
    flush_violations();
    Call* inside = calls_.find(fault.inside);
    if (inside != nullptr) {
      inside->outcome = Call::Outcome::Crashed;
      if (!inside->by_library) inside->cause = ask(&Rule::explain_call, *inside);
    }

    if (inside == nullptr || inside->cause == nullptr) explain_host_fault(fault, inside);
    if (inside != nullptr) calls_.close(*inside);
  }

  void finish() {
    flush_violations();
    while (Call* call = calls_.any()) conclude(*call);
    explain_postponed();
    // A leak is judged by what else went wrong, so the rules that only report symptoms finish last.
    for (const auto& rule : rules_) rule->finish();
  }

  const FindingLog& log() const { return log_; }

 private:
  template <typename... Parameters, typename... Arguments>
  Finding* ask(Finding* (Rule::*question)(Parameters...), const Arguments&... arguments) {
    for (const auto& rule : rules_) {
      if (Finding* finding = (*rule.*question)(arguments...)) return finding;
    }
    return nullptr;
  }

  void conclude(Call& call) {
    if (!violations_.empty() && (completes_violations(call) || ++calls_waited_ > kLongestWait)) gather_violations();
    if (!gathered_.empty() && !gathered_can_wait(call)) explain_gathered();
    if (is_sticky(call.result) && !run_.broken) {
      flush_violations();
      fault_cause_ = blame_kernel_fault(call);
      run_.broken = true;
    }
    if (completes_violations(call)) explain_postponed();
    if (!call.by_library && postponed_.size() < kLongestWait && host_for_device_.awaits_kernel(call, violations_)) {
      postponed_.push_back(call);
    } else if (!call.by_library) {
      explain(call);
    }
    for (const auto& rule : rules_) rule->observe(call);
    if (LaunchSite* site = run_.apply(call)) predict(*site);

    calls_.close(call);
  }

  void explain(Call& call) {
    if (call.rejected()) run_.allocations.recall_destroyed(call);
    call.cause = host_for_device_.continued(call);
    if (call.cause == nullptr) call.cause = ask(&Rule::explain_call, call);
    host_for_device_.remember(call);
    if (call.cause != nullptr || call.result == kSuccess) return;
    if (is_sticky(call.result) && fault_cause_ != nullptr) {
      call.cause = fault_cause_;
    } else {
      call.cause = ask(&Rule::explain_failure, call);
    }
  }

  void explain_postponed() {
    for (Call& call : std::exchange(postponed_, {})) explain(call);
  }

  Finding* explain(const BadAccess& access) {
    Finding* cause = host_for_device_.continued(access);
    if (cause == nullptr) cause = ask(&Rule::explain_access, access);
    if (cause != nullptr) host_for_device_.remember(access, *cause);
    return cause;
  }

  void explain_host_fault(const HostFault& fault, const Call* inside) {
    // free() goes on to read the header in front of the block, and faults if the block is the device's.
    constexpr Address kHeaderBytes = 32;
    if (host_freed_ != 0 && host_freed_ - fault.address.address <= kHeaderBytes) return;
    // A program with its own handler may fault millions of times.
    auto [known, added] = fault_causes_.try_emplace({fault.stack, fault.address.kind}, nullptr);
    if (added) {
      known->second = ask(&Rule::explain_host_fault, fault, inside);
    } else if (known->second != nullptr) {
      ++known->second->count;
    }
  }

  void gather_violations() {
    for (const Violation& violation : violations_) gathered_.push_back(observed_access(run_, violation));
    violations_.clear();
    calls_waited_ = 0;
  }

  bool gathered_can_wait(const Call& call) {
    return collects_results(call) && ++calls_waited_ <= kLongestWait &&
           std::any_of(gathered_.begin(), gathered_.end(), awaits_results);
  }

  void explain_gathered() {
    std::vector<BadAccess> accesses = std::exchange(gathered_, {});
    explain_accesses(accesses);
  }

  void flush_violations() {
    gather_violations();
    explain_gathered();
  }

  void predict(LaunchSite& site) {
    LaunchRecord& record = site.records[site.latest];
    if (site.distinct > kPredictedLaunches || site.predicted == site.distinct || record.captured) return;
    site.predicted = site.distinct;
    if (run_.kernel(record.launch.kernel).status != KernelStatus::Unchecked) return;
    std::vector<BadAccess> accesses = certain_accesses(run_, record);
    explain_accesses(accesses);
  }

  // Returns the first cause.
  Finding* explain_accesses(std::vector<BadAccess>& accesses) {
    put_causes_first(run_, accesses);
    std::vector<std::pair<const BadAccess*, Finding*>> explained;
    for (const BadAccess& access : accesses) {
      const auto is_cause = [&](const auto& earlier) { return follows_from(access, *earlier.first); };
      const auto earlier = std::find_if(explained.begin(), explained.end(), is_cause);
      if (earlier == explained.end()) {
        if (Finding* cause = explain(access)) explained.emplace_back(&access, cause);
      } else if (access.garbage_index) {
        relate(*earlier->second,
               fmt::format("as a result, {} {} out of bounds, at an index made from it",
                           kernel_phrase(run_, access.kernel), verb(access.access)),
               access.location);
        explained.emplace_back(&access, earlier->second);
      }
    }
    // Only now, so that one mistake in a launch does not hide another in the same launch.
    for (const auto& [access, cause] : explained) {
      if (access->launch == nullptr || !access->dropped || access->launch->cause != nullptr) continue;
      access->launch->cause = cause;
      if (access->kind != Violation::Kind::Uninitialized) run_.spoil_outputs(access->launch->launch, *cause);
    }
    return explained.empty() ? nullptr : explained.front().second;
  }

  Finding* blame_kernel_fault(const Call& call) {
    const std::vector<LaunchRecord*> suspects = run_.launches.suspects();
    Finding* cause = nullptr;
    for (const LaunchRecord* suspect : suspects) {
      if (cause == nullptr) cause = suspect->cause;
    }
    if (cause == nullptr && is_memory_fault(call.result)) {
      std::vector<BadAccess> accesses = accesses_behind_fault(run_, suspects, call.result);
      cause = explain_accesses(accesses);
      if (cause == nullptr) cause = ask(&Rule::explain_kernel_fault, KernelFault{call, suspects});
    }
    if (cause != nullptr) {
      relate(*cause, fmt::format("as a result, {} and every later call fail with {}", api_of(call.place), call.error),
             run_.program.locate(call.place.stack));
    }
    return cause;
  }

  Run run_;
  FindingLog log_;
  OpenCalls calls_;
  HostForDevice host_for_device_{run_};
  std::vector<std::unique_ptr<Rule>> rules_;
  std::vector<Violation> violations_;  // they come in no order, so they wait for the rest of their launch's
  std::vector<BadAccess> gathered_;    // they point at launches, so they never wait past the next one
  std::vector<Call> postponed_;        // until the kernels before them have finished
  std::size_t calls_waited_ = 0;
  Address host_freed_ = 0;
  std::map<std::pair<StackId, MemoryKind>, Finding*> fault_causes_;
  Finding* fault_cause_ = nullptr;  // of the sticky error
};

}  // namespace
}  // namespace rules

std::span<const RuleInfo> all_rules() {
  static const std::vector<RuleInfo> list = [] {
    std::vector<RuleInfo> infos;
    for (const auto& [name, page, definition] : rules::catalog()) {
      infos.push_back({name, definition.summary, definition.severity, definition.on_by_default, page});
    }
    return infos;
  }();
  return list;
}

struct Checker::State : rules::Dispatcher {
  using Dispatcher::Dispatcher;
};

Checker::Checker(ProgramInfo& program, KernelInfo& kernels, const std::set<std::string>& enabled_rules)
    : state_(std::make_unique<State>(program, kernels, enabled_rules)) {}
Checker::~Checker() = default;

void Checker::observe(const Event& event) { std::visit(*state_, event); }
void Checker::finish() { state_->finish(); }
std::vector<Finding> Checker::findings() const { return state_->log().sorted(); }
std::size_t Checker::finding_count() const { return state_->log().published(); }

}  // namespace cuvet
