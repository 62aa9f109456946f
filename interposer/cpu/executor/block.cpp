#include "interposer/cpu/executor/block.h"

#include <algorithm>
#include <cstring>

namespace cuvet::cpu {
namespace {

// An H100 hands shared memory out in these units, and has this much room for parameters at least.
constexpr uint32_t kSharedGranularity = 128;
constexpr size_t kLeastParameterBytes = 4096;

}  // namespace

Grid::Grid(const Launch& requested, Services& runtime, uint64_t number)
    : launch(requested),
      services(runtime),
      code(*launch.kernel->code),
      entry(code.routine(code.entry())),
      id(number),
      block_count(uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z),
      block_threads(launch.block.x * launch.block.y * launch.block.z),
      shared_bytes(round_up(code.dynamic_shared_offset() + launch.dynamic_shared_bytes, kSharedGranularity)),
      parameters(std::max({kLeastParameterBytes, launch.arguments.size(), size_t{launch.kernel->parameter_bytes}}) /
                     sizeof(CacheLine) +
                 1),
      thread_indices(round_up(block_threads, kWarpSize) / kWarpSize) {
  std::copy(launch.arguments.begin(), launch.arguments.end(), reinterpret_cast<std::byte*>(parameters.data()));
  uint32_t thread = 0;
  for (uint32_t z = 0; z < launch.block.z; ++z) {
    for (uint32_t y = 0; y < launch.block.y; ++y) {
      for (uint32_t x = 0; x < launch.block.x; ++x, ++thread) {
        auto& indices = thread_indices[thread / kWarpSize];
        indices[0][thread % kWarpSize] = x;
        indices[1][thread % kWarpSize] = y;
        indices[2][thread % kWarpSize] = z;
      }
    }
  }
}

void Grid::fail(LaunchResult failure) {
  const std::lock_guard lock(result_mutex);
  if (!has_failed.exchange(true)) result = std::move(failure);
}

void Block::reset(Grid& grid, uint64_t number) {
  grid_ = &grid;
  number_ = number;
  const Dim3 shape = grid.launch.grid;
  index_ = {static_cast<uint32_t>(number % shape.x), static_cast<uint32_t>(number / shape.x % shape.y),
            static_cast<uint32_t>(number / shape.x / shape.y)};

  unfinished_warps_ = warp_count_ = grid.thread_indices.size();
  if (warps_.size() < warp_count_) warps_.resize(warp_count_);
  for (unsigned warp = 0; warp < warp_count_; ++warp) {
    const unsigned threads = std::min(kWarpSize, grid.block_threads - warp * kWarpSize);
    warps_[warp].reset(*this, warp, kAllLanes >> (kWarpSize - threads));
  }
  std::fill_n(barriers_.begin(), used_barriers_, Barrier{});
  used_barriers_ = 0;

  const size_t lines = grid.shared_bytes / sizeof(CacheLine);
  if (shared_lines_.size() < lines) shared_lines_.resize(lines);
  shared_ = {kSharedWindow, grid.shared_bytes, reinterpret_cast<std::byte*>(shared_lines_.data())};
}

bool Block::run() {
  worker_.spans.drop_stale();
  while (unfinished_warps_ != 0) {
    bool has_run = false, has_yielded = false;
    for (Warp& warp : std::span(warps_).first(warp_count_)) {
      if (warp.status() != Warp::Status::Ready) continue;
      has_run = true;
      try {
        has_yielded |= !run_warp(warp);
      } catch (const Fault& fault) {
        report(warp, fault);
        return true;
      }
    }
    if (has_yielded) return false;
    if (!has_run) {
      const auto waits = [](const Warp& warp) { return warp.status() == Warp::Status::AtBarrier; };
      report(*std::find_if(warps_.begin(), warps_.end(), waits),
             {Outcome::Deadlock, 0, "every thread of the block waits at a barrier that cannot complete"});
      break;
    }
  }
  return true;
}

// False if it only used up its time slice.
bool Block::run_warp(Warp& warp) {
  const Warp::Status status = warp.run();
  if (status == Warp::Status::AtBarrier) arrive(warp);
  if (status == Warp::Status::Finished) {
    --unfinished_warps_;
    for (Barrier& barrier : std::span(barriers_).first(used_barriers_)) release_if_complete(barrier);
  }
  return status != Warp::Status::Ready;
}

void Block::arrive(Warp& warp) {
  const Warp::Arrival& arrival = warp.arrival();
  used_barriers_ = std::max(used_barriers_, arrival.barrier + 1);
  Barrier& barrier = barriers_[arrival.barrier];
  ++barrier.arrived_warps;
  barrier.expected_warps = round_up(arrival.thread_count, kWarpSize) / kWarpSize;
  barrier.votes += arrival.votes;
  if (arrival.waits) {
    barrier.waiting |= 1U << warp.index();
  } else {
    warp.leave_barrier(0);
  }
  release_if_complete(barrier);
}

void Block::release_if_complete(Barrier& barrier) {
  if (barrier.arrived_warps < (barrier.expected_warps != 0 ? barrier.expected_warps : unfinished_warps_)) return;
  for_each_lane(barrier.waiting, [&](unsigned warp) { warps_[warp].leave_barrier(barrier.votes); });
  barrier = {};
}

Dim3 Block::thread_index(const Warp& warp, unsigned lane) const {
  const auto& indices = grid_->thread_indices[warp.index()];
  return {indices[0][lane], indices[1][lane], indices[2][lane]};
}

Span Block::span_at(DeviceAddress address) const {
  if (in_window(address, kSharedWindow)) return shared_;
  if (in_window(address, parameter_window())) {
    return {parameter_window(), grid_->parameters.size() * sizeof(CacheLine),
            reinterpret_cast<std::byte*>(grid_->parameters.data())};
  }
  return worker_.spans.find(address);
}

void Block::report(const Warp& warp, const Fault& fault) const {
  LaunchResult result{.outcome = fault.outcome,
                      .message = fault.message,
                      .address = fault.address,
                      .is_write = fault.is_write,
                      .block = {index_[0], index_[1], index_[2]},
                      .thread = thread_index(warp, fault.lane)};
  const Definition where = warp.faulting_function();
  const ptx::Instruction* instruction = warp.faulting_instruction();
  if (instruction && instruction->location != ptx::kNone) {
    const ptx::Location& location = where.function->locations[instruction->location];
    result.file = where.module->file_path(location.file);
    result.line = location.line;
  }
  if (fault.outcome == Outcome::Unsupported) {
    if (result.message.empty() && instruction) result.message = instruction->mnemonic;
    result.message += " in " + grid_->launch.kernel->name;
  }
  grid_->fail(std::move(result));
}

}  // namespace cuvet::cpu
