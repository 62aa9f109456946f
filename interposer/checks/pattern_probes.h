#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "interposer/calls/recorder.h"
#include "interposer/checks/device.h"
#include "interposer/checks/ranges.h"

namespace cuvet::checks {

// Learns what kernels wrote from where the fill pattern is gone. Thread-safe.
class PatternProbes {
 public:
  PatternProbes(Recorder& recorder, Device& device, const Ranges& ranges)
      : recorder_(recorder), device_(device), ranges_(ranges) {}

  void watch_red_zones(KernelId kernel, std::span<const Word> arguments);
  // Publishes a Violation for each watched red zone that was written.
  void check_red_zones();
  // Publishes BufferWritten if more than the `copied` bytes at the start of `block` were written.
  void measure_written(const Range& block, std::uint64_t copied);

 private:
  struct Suspect {
    KernelId kernel = 0;
    std::int32_t argument_offset = 0;
  };

  void check_red_zone(const Range& block, const Suspect& suspect);
  bool is_written(const Range& block, std::uint64_t end);

  Recorder& recorder_;
  Device& device_;
  const Ranges& ranges_;

  std::mutex mutex_;
  std::map<Address, Suspect> watched_;  // by block: the last unchecked kernel that got it
  std::atomic<bool> any_watched_ = false;
  std::map<std::pair<std::uint64_t, std::uint64_t>, int> measured_;  // by the sizes of the block and the copy
};

}  // namespace cuvet::checks
