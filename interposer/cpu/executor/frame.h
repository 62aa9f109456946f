// The storage of a running warp: a frame of registers for each call, and its threads' local memory.
#pragma once

#include <vector>

#include "interposer/cpu/executor/address_space.h"
#include "interposer/cpu/executor/routine.h"

namespace cuvet::cpu {

// The registers lie just below it.
struct alignas(64) Frame {
  Lanes all_lanes = kAllLanes;  // First, where an op without a guard looks.
  Lanes inside = 0;             // Those that have neither returned nor exited.
  uint32_t depth = 0;
  uint32_t size_class = 0;
  const Routine* routine = nullptr;
  Frame* caller = nullptr;
  const Op* return_to = nullptr;

  std::byte* base() { return reinterpret_cast<std::byte*>(this); }
};

// Hands out the frame that was given back last, which is still in the cache.
class FramePool {
 public:
  Frame* take(const Routine& routine);
  void give_back(Frame* frame) { spare_[frame->size_class].push_back(frame); }

 private:
  std::vector<std::vector<CacheLine>> memory_;
  std::array<std::vector<Frame*>, 32> spare_;
};

// Interleaved by words, so that one address in all lanes is one vector. Stacks grow upwards.
class LocalMemory {
 public:
  static constexpr DeviceAddress kBegin = kLocalWindow + 0x1000;
  // As on a GPU, a small overrun on either side of the stack does not fault.
  static constexpr uint32_t kSlackBytes = 64;
  static constexpr uint32_t kMaxStackBytes = 512 * 1024;
  static constexpr DeviceAddress kStackBegin = kBegin + kSlackBytes;

  void clear() { size_ = 0; }
  // Makes all below `top` reachable; false if the stack cannot be that large.
  bool reach(DeviceAddress top);
  bool holds(DeviceAddress address) const { return address - kBegin < size_; }
  // The word around the address, in each lane.
  uint32_t* words(DeviceAddress address) {
    return reinterpret_cast<uint32_t*>(lines_.data()) + (address - kBegin) / 4 * kWarpSize;
  }
  // Contiguous to the end of its word only.
  std::byte* at(DeviceAddress address, unsigned lane) {
    return reinterpret_cast<std::byte*>(words(address) + lane) + address % 4;
  }

 private:
  std::vector<CacheLine> lines_;
  uint64_t size_ = 0;  // Per lane; a multiple of the widest access.
};

}  // namespace cuvet::cpu
