// Runs one warp. Lanes that have diverged form groups; the group that is furthest behind runs, so groups meet again as
// early as they can, and one that spins gives way to the others.
#pragma once

#include <chrono>

#include "interposer/cpu/executor/frame.h"
#include "interposer/cpu/executor/simd.h"

namespace cuvet::cpu {

class Block;

class Warp {
 public:
  enum class Status : uint8_t { Ready, AtBarrier, Finished };

  struct Arrival {
    uint32_t barrier = 0;
    uint32_t thread_count = 0;
    uint32_t votes = 0;
    bool waits = false;
  };

  void reset(Block& block, unsigned index, Lanes lanes);
  // Until it finishes, comes to a barrier or has used its time slice. Throws Fault.
  Status run();
  Status status() const { return status_; }
  const Arrival& arrival() const { return arrival_; }
  void leave_barrier(uint32_t votes);

  Block& block() const { return *block_; }
  unsigned index() const { return index_; }
  LocalMemory& local() { return local_; }
  // Where the local frame of the function that each lane has just called begins.
  LaneArray<DeviceAddress>& callee_stack() { return callee_stack_; }
  // The program may be waiting for another thread, so the loop that it is in should soon give way.
  void note_poll() { has_polled_ = true; }

  // From the end of this loop iteration, or before it finishes, the warp rests for that long.
  void sleep(std::chrono::nanoseconds time);

  // After a fault: the function and the instruction, if any, that caused it.
  Definition faulting_function() const { return running_frame_->routine->definition; }
  const ptx::Instruction* faulting_instruction() const;

 private:
  enum class Wait : uint32_t { None, Collective, Barrier };

  struct Group {
    const Op* op = nullptr;
    Frame* frame = nullptr;
    Lanes lanes = 0;
    Wait wait = Wait::None;

    Step step(Warp* warp) const { return {*op, frame->base(), lanes, warp}; }
  };

  void start();
  std::span<Group> groups() { return std::span(groups_).first(group_count_); }
  Group* furthest_behind();
  const Op* take_out(Group& taken);
  void execute(Group& group);
  void transfer(const Op& op, Frame* frame, Lanes lanes);
  void park(const Op* op, Frame* frame, Lanes lanes, Wait wait = Wait::None);
  bool gives_way(Lanes lanes);
  bool is_asleep();

  void call(Group group);
  void enter(const Routine& routine, Group from);
  void leave(Frame* frame, Lanes lanes);

  bool has_all_members(Group group);
  bool release_collectives(bool by_force);
  void run_together(Lanes lanes);
  void arrive_at_barrier();

  Block* block_ = nullptr;
  unsigned index_ = 0;
  Status status_ = Status::Finished;
  bool has_started_ = false;
  Lanes live_ = 0;
  Lanes at_collective_ = 0;
  unsigned group_count_ = 0;
  Arrival arrival_;
  const Op* running_op_ = nullptr;
  Frame* running_frame_ = nullptr;

  int32_t patience_ = 0;
  bool has_polled_ = false;
  bool must_yield_ = false;
  bool is_starving_ = false;  // A time slice has ended since all lanes last ran together.
  Lanes had_turn_ = 0;
  std::optional<std::chrono::steady_clock::time_point> wakes_at_;

  std::array<Group, kWarpSize> groups_;  // All but the one that runs.
  LocalMemory local_;
  LaneArray<DeviceAddress> callee_stack_;
};

}  // namespace cuvet::cpu
