// A running launch, the threads that work on it, and their blocks.
#pragma once

#include <atomic>
#include <mutex>

#include "interposer/cpu/executor/program.h"
#include "interposer/cpu/executor/warp.h"

namespace cuvet::cpu {

inline constexpr unsigned kBarrierCount = 16;

// A launch while it runs.
struct Grid {
  Grid(const Launch& requested, Services& runtime, uint64_t number);

  // Keeps the first failure, and stops the other blocks.
  void fail(LaunchResult failure);

  const Launch& launch;
  Services& services;
  KernelCode& code;
  const Routine& entry;
  const uint64_t id;
  const uint64_t block_count;
  const uint32_t block_threads;
  const uint32_t shared_bytes;
  std::vector<CacheLine> parameters;
  std::vector<std::array<LaneArray<uint32_t>, 3>> thread_indices;  // By warp and axis.

  std::atomic<bool> has_failed = false;
  std::mutex result_mutex;
  LaunchResult result;

  alignas(64) std::atomic<uint64_t> next_block = 0;
  std::atomic<uint64_t> instructions = 0;
};

// What one host thread keeps from block to block.
struct Worker {
  explicit Worker(const AddressSpace& memory) : spans(memory) {}

  SpanCache spans;
  FramePool frames;
  std::vector<std::unique_ptr<Block>> spare_blocks;
  uint64_t instructions = 0;
};

class Block {
 public:
  explicit Block(Worker& worker) : worker_(worker) {}

  void reset(Grid& grid, uint64_t number);
  // Runs until the block has ended, which gives true, or a warp has used its time slice. A fault goes to the grid.
  bool run();

  Grid& grid() const { return *grid_; }
  Worker& worker() const { return worker_; }
  uint64_t number() const { return number_; }
  const std::array<uint32_t, 3>& index() const { return index_; }
  Dim3 thread_index(const Warp& warp, unsigned lane) const;
  const Span& shared() const { return shared_; }
  // What holds a generic address, other than a local one; empty if nothing does.
  Span span_at(DeviceAddress address) const;

 private:
  struct Barrier {
    uint32_t arrived_warps = 0;
    uint32_t expected_warps = 0;  // 0 for all that have not finished.
    uint32_t waiting = 0;         // One bit per warp.
    uint32_t votes = 0;
  };

  bool run_warp(Warp& warp);
  void arrive(Warp& warp);
  void release_if_complete(Barrier& barrier);
  void report(const Warp& warp, const Fault& fault) const;

  Worker& worker_;
  Grid* grid_ = nullptr;
  uint64_t number_ = 0;
  std::array<uint32_t, 3> index_{};
  std::vector<Warp> warps_;
  uint32_t warp_count_ = 0;
  uint32_t unfinished_warps_ = 0;
  std::array<Barrier, kBarrierCount> barriers_;
  uint32_t used_barriers_ = 0;  // One more than the highest that has been used.
  std::vector<CacheLine> shared_lines_;
  Span shared_;
};

}  // namespace cuvet::cpu
