#pragma once

#include <map>
#include <unordered_map>

#include "src/kernels/kernel_catalog.h"
#include "src/run/run.h"

namespace cuvet {

// What a report says of one process apart from its findings: coverage, gaps and the timeline.
class Tally {
 public:
  Tally(RunResult& result, std::uint32_t process, KernelCatalog& kernels)
      : result_(result), process_(process), kernel_info_(kernels) {}

  void observe(const Event& event);
  // Adds the launched kernels to the result.
  void finish();

  // Launched, and not known to have finished.
  std::vector<std::string> running_kernels();

 private:
  struct Kernel {
    LaunchedKernel launched;
    CallId last_launch = 0, last_finished = 0;
    StreamId last_stream = 0;
  };
  struct Call {
    CallId id = 0;
    enum class Kind : std::uint8_t { Launch, Wait, Copy, Memset } kind = Kind::Launch;
    KernelId kernel = 0;
    StreamId stream = 0;
    bool waits = false;
    std::uint64_t start_ns = 0, bytes = 0;
    std::string api;
  };

  void entered(const CallEntered& call);
  void returned(const CallReturned& call);
  void ran(const KernelRan& run);
  bool may_be_running(const Kernel& kernel);
  bool was_abandoned(const Kernel& kernel);
  // Null once the timeline is full.
  TimelineEntry* add_to_timeline(TimelineEntry::Kind kind, StreamId stream, std::uint64_t start_ns,
                                 std::uint64_t end_ns);

  RunResult& result_;
  std::uint32_t process_;
  KernelCatalog& kernel_info_;
  std::unordered_map<KernelId, Kernel> kernels_;
  std::vector<Call> open_calls_;                    // at most one for each thread
  std::uint64_t operations_ = 0, on_timeline_ = 0;  // a graph launch counts as one operation
  CallId device_idle_since_ = 0, last_possible_wait_ = 0;
  bool on_cpu_device_ = false, reached_exit_ = false;
  std::unordered_map<StreamId, CallId> stream_idle_since_;
  std::map<StreamId, std::uint32_t> stream_numbers_ = {{kLegacyStream, 0}};
};

void add_gap(RunResult& result, const Gap& gap);

}  // namespace cuvet
