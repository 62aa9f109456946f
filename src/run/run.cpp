#include "src/run/run.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <memory>

#include "src/run/checked_process.h"
#include "src/run/environment.h"
#include "src/run/machine.h"
#include "src/run/process_tree.h"
#include "src/run/reception.h"

namespace cuvet {
namespace {

using namespace std::chrono_literals;

// Once the program has ended, its background processes get this long to start CUDA,
constexpr auto kPatienceForOrphans = 1s;
// and those that have are waited for until they have been silent this long.
constexpr auto kPatienceForCuda = 5s;
constexpr auto kBetweenChores = 20ms;

// A kernel that several processes launched, or several modules hold, is one kernel.
void merge_kernels(std::vector<LaunchedKernel>& kernels) {
  std::map<std::pair<std::string, KernelStatus>, LaunchedKernel> merged;
  for (const LaunchedKernel& kernel : kernels) {
    const auto [entry, added] = merged.try_emplace({kernel.name, kernel.status}, kernel);
    if (!added) entry->second.launches += kernel.launches;
  }
  kernels.clear();
  for (auto& [key, kernel] : merged) kernels.push_back(std::move(kernel));
}

class Run {
 public:
  explicit Run(const RunRequest& request)
      : request_(request),
        policy_(make_policy(request)),
        reception_(policy_),
        environment_(policy_),
        tree_(request.command, environment_.variables) {}

  RunResult watch() {
    while (!over()) {
      const bool busy = read_events();
      if (busy) last_activity_ = Clock::now();
      if (!busy) wait();
      if (!busy || Clock::now() >= next_chores_) do_chores();
    }
    return conclude();
  }

 private:
  bool read_events() {
    bool any = false;
    for (const auto& process : processes_) any = process->read_some() || any;
    return any;
  }

  // Writers wake nobody, as a system call for each event would cost more than the event.
  void wait() {
    std::vector<pollfd> descriptors = reception_.descriptors();
    descriptors.push_back({tree_.descriptor(), POLLIN});
    const bool lively = !processes_.empty() && Clock::now() - last_activity_ < 1s;
    poll(descriptors.data(), descriptors.size(), lively ? 1 : 10);
  }

  // False if nobody came.
  bool admit() {
    std::vector<Reception::Arrival> arrivals = reception_.arrivals();
    for (const Reception::Arrival& arrival : arrivals) {
      // The same process calls again after an exec.
      retire_if([&](const CheckedProcess& process) { return process.pid() == arrival.pid; });
      if (!arrival.ring) {
        add_gap(result_, {"a process ran unchecked, as it had no room for cuvet's events (see `ulimit -f` and `-v`) or "
                          "was forked after a CUDA call (fork before the first)"});
        continue;
      }
      processes_.push_back(std::make_unique<CheckedProcess>(arrival.pid, arrival.ring.get(), process_count_++, request_,
                                                            objects_, result_));
      last_activity_ = Clock::now();
    }
    return !arrivals.empty();
  }

  template <typename Predicate>
  void retire_if(Predicate gone) {
    std::erase_if(processes_, [&](const std::unique_ptr<CheckedProcess>& process) {
      if (!gone(*process)) return false;
      process->finish(true);
      // While the run goes on, they need not wait for its end.
      if (!over()) process->announce_findings(0ms);
      return true;
    });
  }

  void retire_the_dead() {
    retire_if([&](const CheckedProcess& process) { return kill(process.pid(), 0) != 0 && errno == ESRCH; });
  }

  void do_chores() {
    const bool was_running = !tree_.status();
    tree_.update();
    admit();
    const Clock::time_point now = Clock::now();
    if (was_running && tree_.status()) last_activity_ = now;
    if (now < next_chores_ || tree_.all_gone()) return;
    next_chores_ = now + kBetweenChores;
    retire_the_dead();
    for (const auto& process : processes_) process->announce_findings(request_.settling_time);
    if (request_.timeout && now - start_ >= *request_.timeout) {
      result_.timed_out = true;
      for (const auto& process : processes_) {
        for (std::string& name : process->running_kernels()) result_.running_kernels.push_back(std::move(name));
      }
    }
  }

  bool must_kill() const { return result_.timed_out || result_.stopped || (tree_.status() && tree_.interrupted()); }

  bool over() const {
    if (must_kill() || tree_.all_gone()) return true;
    return tree_.status() &&
           Clock::now() - last_activity_ > (processes_.empty() ? kPatienceForOrphans : kPatienceForCuda);
  }

  void add_last_gaps(bool cut_short) {
    // A run that failed is no clean pass, and its status must not depend on how far a kernel or a child had come.
    if (result_.exit_code == 0 && !result_.abandoned_kernels.empty()) {
      add_gap(result_, {fmt::format("a process ended before kernel `{}` did; call cudaDeviceSynchronize first",
                                    *result_.abandoned_kernels.begin())});
    }
    if (result_.exit_code == 0 && cut_short) {
      add_gap(result_, {"cuvet was interrupted, and ended a process that was still using CUDA in the background"});
    }
    if (reception_.missed_someone()) {
      add_gap(result_, {"a process ran unchecked, as it could not reach cuvet; it may be in a network namespace of its "
                        "own, or out of file descriptors"});
    }
    if (const std::string obstacle = preload_obstacle(request_.command[0]); process_count_ == 0 && !obstacle.empty()) {
      add_gap(result_, {fmt::format("cuvet cannot be loaded into `{}`, because {}", request_.command[0], obstacle)});
    }
  }

  RunResult conclude() {
    admit();
    retire_the_dead();
    const bool cut_short = tree_.interrupted() && !processes_.empty();
    if (must_kill()) tree_.kill_all();
    while (admit()) retire_the_dead();
    retire_the_dead();
    for (const auto& process : processes_) process->finish(tree_.all_gone());
    merge_kernels(result_.kernels);

    const int status = tree_.status().value_or(SIGKILL);
    if (WIFEXITED(status)) {
      result_.exit_code = WEXITSTATUS(status);
    } else {
      result_.signal = WTERMSIG(status);
    }
    add_last_gaps(cut_short);
    result_.device = policy_.device;
    result_.device_was_chosen = !request_.device;
    result_.start_ns = std::chrono::nanoseconds(start_.time_since_epoch()).count();
    return std::move(result_);
  }

  const RunRequest& request_;
  Policy policy_;
  Reception reception_;
  Environment environment_;
  Clock::time_point start_ = Clock::now(), last_activity_ = start_, next_chores_ = start_;
  ProcessTree tree_;
  RunResult result_;
  ObjectCache objects_;
  std::vector<std::unique_ptr<CheckedProcess>> processes_;
  std::uint32_t process_count_ = 0;
};

}  // namespace

RunResult run_program(const RunRequest& request) { return Run(request).watch(); }

}  // namespace cuvet
