#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "interposer/events.h"
#include "rules/finding.h"

namespace cuvet {

struct ProcessFinding {
  Finding finding;
  std::uint32_t process = 0;  // with the finding's id, names it within the run
  std::vector<std::string> command;
};

struct RunRequest {
  std::vector<std::string> command;
  std::optional<DeviceKind> device;  // none: the CPU device only where there is no driver or GPU
  std::set<std::string> rules;
  std::vector<std::string> only_kernels, skip_kernels;
  std::optional<std::chrono::milliseconds> timeout;
  // Gets each finding that has been certain for a while as the program runs on. True ends the program.
  std::function<bool(const ProcessFinding&)> on_finding;
  std::chrono::milliseconds settling_time{1000};  // that while, in which a finding gathers its consequences
};

struct LaunchedKernel {
  std::string name;
  KernelStatus status = KernelStatus::Checked;
  std::string reason, remedy;
  std::uint64_t launches = 0;
};

struct TimelineEntry {
  enum class Kind : std::uint8_t { Kernel, Copy, Memset } kind = Kind::Kernel;
  std::string name;
  std::uint32_t process = 0;
  std::uint32_t stream = 0;  // numbered in order of first use; 0 is the legacy default stream
  std::uint64_t start_ns = 0, end_ns = 0;
  std::uint64_t bytes = 0;
};

struct RunResult {
  DeviceKind device = DeviceKind::Gpu;
  bool device_was_chosen = false;  // by cuvet, as the request left it open
  std::string device_name;
  std::optional<int> exit_code, signal;
  bool timed_out = false;
  bool stopped = false;                      // by on_finding
  std::vector<std::string> running_kernels;  // at the timeout
  std::set<std::string> abandoned_kernels;   // those whose process was gone before they ended
  std::vector<ProcessFinding> findings;      // all, also those that on_finding got
  std::uint64_t cuda_calls = 0;
  std::uint64_t dropped_accesses = 0;
  std::vector<LaunchedKernel> kernels;
  std::vector<Gap> gaps;
  std::uint64_t start_ns = 0;  // on the clock of the timeline and the findings
  std::vector<TimelineEntry> timeline;
  std::uint64_t timeline_omitted = 0;  // the timeline is bounded
};

inline constexpr int kStatusFailed = 125, kStatusCannotExecute = 126, kStatusNotFound = 127;

// The run could not start. `status` is one of those three.
struct RunError : std::runtime_error {
  RunError(int exit_status, const std::string& message) : std::runtime_error(message), status(exit_status) {}
  int status;
};

// Runs the command and all its children under the interposer, and checks them.
RunResult run_program(const RunRequest& request);

}  // namespace cuvet
