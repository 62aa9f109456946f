#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>

#include "interposer/channel/ring.h"
#include "rules/checker.h"
#include "src/debuginfo/host_program.h"
#include "src/kernels/kernel_catalog.h"
#include "src/run/tally.h"

namespace cuvet {

using Clock = std::chrono::steady_clock;

// One process that has started CUDA: its events go from its ring to the rules.
class CheckedProcess {
 public:
  CheckedProcess(pid_t pid, int ring, std::uint32_t number, const RunRequest& request, ObjectCache& objects,
                 RunResult& result);

  pid_t pid() const { return pid_; }

  // Reads a bounded batch of events, so that no process starves another. False if there were none.
  bool read_some();
  // Gives the request's on_finding the findings that are this old, each once.
  void announce_findings(Clock::duration settling_time);
  std::vector<std::string> running_kernels() { return tally_.running_kernels(); }

  // Reads the rest and adds all to the result. Unless the process is `gone`, that is a gap.
  void finish(bool gone);

 private:
  void observe(const Event& event);

  pid_t pid_;
  std::uint32_t number_;
  const RunRequest& request_;
  RunResult& result_;
  std::vector<std::string> command_;
  RingReader ring_;
  HostProgram program_;
  KernelCatalog kernels_;
  Checker checker_;
  Tally tally_;
  std::optional<Clock::time_point> starved_since_;

  struct Waiting {
    Clock::time_point since;
    bool announced = false;
  };
  std::map<std::uint32_t, Waiting> findings_;
  std::optional<Clock::time_point> unsettled_since_;
  std::size_t finding_count_ = 0;
};

}  // namespace cuvet
