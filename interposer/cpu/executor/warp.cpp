#include "interposer/cpu/executor/warp.h"

#include <algorithm>
#include <utility>

#include "interposer/cpu/executor/block.h"

namespace cuvet::cpu {
namespace {

// A time slice, in loop iterations, and what an iteration that polls costs of it.
constexpr int32_t kPatience = 1 << 15;
constexpr int32_t kPollCost = kPatience / 32;

// A GPU's frames are not known from PTX, so only a depth that even the smallest would not reach is an overflow.
constexpr size_t kSmallestFrameBytes = 8;
constexpr size_t kLeastCallDepth = 1024;

}  // namespace

void Warp::reset(Block& block, unsigned index, Lanes lanes) {
  block_ = &block;
  index_ = index;
  status_ = Status::Ready;
  has_started_ = has_polled_ = is_starving_ = false;
  live_ = lanes;
  at_collective_ = had_turn_ = 0;
  patience_ = kPatience;
  group_count_ = 0;
  local_.clear();
}

// Not in reset, so that warps which never wait for each other use one frame in turn.
void Warp::start() {
  has_started_ = true;
  enter(block_->grid().entry, {.lanes = live_});
}

Warp::Status Warp::run() {
  if (!has_started_) start();
  for (must_yield_ = false; !must_yield_ && !is_asleep();) {
    if (live_ == 0) return status_ = Status::Finished;
    if (at_collective_ != 0) release_collectives(false);
    if (Group* next = furthest_behind()) {
      execute(*next);
    } else if (had_turn_ != 0) {
      had_turn_ = 0;
      break;
    } else if (!release_collectives(true)) {
      arrive_at_barrier();
      return status_ = Status::AtBarrier;
    }
  }
  return status_;
}

Warp::Group* Warp::furthest_behind() {
  Group* best = nullptr;
  for (Group& group : groups()) {
    if (group.wait != Wait::None || (group.lanes & ~had_turn_) == 0) continue;
    if (!best || (group.frame == best->frame ? group.op < best->op : group.frame->depth > best->frame->depth))
      best = &group;
  }
  return best;
}

// Gives the next op at which other lanes stand in the same frame, if any.
const Op* Warp::take_out(Group& taken) {
  if (--group_count_ == 0) {
    is_starving_ = false;
    had_turn_ = 0;
    return nullptr;
  }
  const Op* rejoin = nullptr;
  for (const Group& group : std::span(groups_).first(group_count_ + 1)) {
    if (group.wait == Wait::None && group.frame == taken.frame && group.op > taken.op && (!rejoin || group.op < rejoin))
      rejoin = group.op;
  }
  taken = groups_[group_count_];
  return rejoin;
}

void Warp::execute(Group& group) {
  const Op* op = group.op;
  Frame* const frame = running_frame_ = group.frame;
  const Lanes active = group.lanes;
  const Op* const rejoin = take_out(group);
  uint64_t& instructions = block_->worker().instructions;
  while (op != rejoin) {
    instructions += op->instructions;
    const Lanes lanes = active & (*reinterpret_cast<const Lanes*>(frame->base() + op->guard) ^ op->guard_flip);
    running_op_ = op;
    if (op->control == Control::None) {
      if (lanes != 0) op->run(*op, frame->base(), lanes, this);
      while ((++op)->control == Control::Plain) {
        running_op_ = op;
        op->run(*op, frame->base(), active, this);
      }
    } else if (lanes == 0) {
      ++op;
    } else if (op->control == Control::Branch && lanes == active) {
      const bool is_backward = op->immediate <= 0;
      op += op->immediate;
      if (is_backward ? gives_way(lanes) : rejoin && op > rejoin) break;
    } else if (op->control == Control::Collective && (lanes == live_ || has_all_members({op, frame, lanes}))) {
      op->run(*op, frame->base(), lanes, this);
      ++op;
    } else {
      if (lanes != active) park(op + 1, frame, active & ~lanes);
      return transfer(*op, frame, lanes);
    }
  }
  park(op, frame, active);
}

void Warp::transfer(const Op& op, Frame* frame, Lanes lanes) {
  switch (op.control) {
    case Control::Branch:
      if (op.immediate <= 0) gives_way(lanes);
      return park(&op + op.immediate, frame, lanes);
    case Control::Call:
      return call({&op, frame, lanes});
    case Control::Return:
      if (!frame->caller) break;
      park(frame->return_to, frame->caller, lanes);
      return leave(frame, lanes);
    case Control::Collective:
      at_collective_ |= lanes;
      return park(&op, frame, lanes, Wait::Collective);
    case Control::Barrier:
      return park(&op, frame, lanes, Wait::Barrier);
    default:
      break;
  }
  live_ &= ~lanes;
  for (; frame; frame = frame->caller) leave(frame, lanes);
}

void Warp::park(const Op* op, Frame* frame, Lanes lanes, Wait wait) {
  for (Group& other : groups()) {
    if (other.op == op && other.frame == frame && other.wait == wait) {
      other.lanes |= lanes;
      return;
    }
  }
  groups_[group_count_++] = {op, frame, lanes, wait};
}

// Counts a loop's iteration; true if it ends the time slice. Lanes that have waited for a whole slice then go before
// any other warp, since one of them may hold the lock that the rest of the grid wants.
bool Warp::gives_way(Lanes lanes) {
  patience_ -= std::exchange(has_polled_, false) ? kPollCost : 1;
  if (patience_ > 0) return false;
  patience_ = kPatience;
  if (lanes == live_) {
    must_yield_ = true;
  } else if (std::exchange(is_starving_, true)) {
    had_turn_ |= lanes;
  }
  return true;
}

void Warp::sleep(std::chrono::nanoseconds time) {
  wakes_at_ = wakes_at_.value_or(std::chrono::steady_clock::now()) + time;
  patience_ = 0;
}

bool Warp::is_asleep() {
  if (wakes_at_ && std::chrono::steady_clock::now() >= *wakes_at_) wakes_at_.reset();
  return wakes_at_.has_value();
}

void Warp::call(Group group) {
  const Grid& grid = block_->grid();
  const Step step = group.step(this);
  if (group.frame->depth >= std::max(kLeastCallDepth, grid.launch.stack_bytes / kSmallestFrameBytes)) {
    throw Fault{Outcome::StackOverflow, step.first_lane(), "stack overflow"};
  }
  const auto* targets = step.in<DeviceAddress>(0);
  for (Lanes left = group.lanes; left != 0; left &= ~group.lanes) {
    const unsigned first = std::countr_zero(left);
    const bool is_direct = group.op->slots[0] > 0;
    group.lanes =
        is_direct ? left : left & ~lanes_where(Baseline{}, [&](unsigned i) { return targets[i] ^ targets[first]; });
    const LinkedProgram& program = grid.code.program();
    const uint32_t function = program.function_at(targets[first]);
    if (function == ptx::kNone || program.functions()[function].function->is_kernel) {
      throw Fault{Outcome::InvalidFunction, first, "call through a pointer to no function", targets[first]};
    }
    enter(grid.code.routine(function), {group.op + 1, group.frame, group.lanes});
  }
}

void Warp::enter(const Routine& routine, Group from) {
  Frame* frame = block_->worker().frames.take(routine);
  frame->inside = from.lanes;
  frame->caller = from.frame;
  frame->return_to = from.op;
  frame->depth = from.frame ? from.frame->depth + 1 : 0;
  park(routine.ops.data(), frame, from.lanes);
}

void Warp::leave(Frame* frame, Lanes lanes) {
  frame->inside &= ~lanes;
  if (frame->inside == 0) block_->worker().frames.give_back(frame);
}

bool Warp::has_all_members(Group group) {
  const auto* members = group.step(this).in<Lanes>(kMembers);
  Lanes needed = 0;
  for_each_lane(group.lanes, [&](unsigned lane) { needed |= members[lane]; });
  return (needed & live_ & ~group.lanes) == 0;
}

// Force is for members that wait elsewhere for ever. That is undefined, and going on is one thing that a GPU does.
bool Warp::release_collectives(bool by_force) {
  if (at_collective_ == 0) return false;
  std::array<Lanes, kWarpSize> members{};
  std::array<Handler, kWarpSize> handlers{};
  for (const Group& group : groups()) {
    if (group.wait != Wait::Collective) continue;
    for_each_lane(group.lanes, [&](unsigned lane) {
      members[lane] = group.step(this).in<Lanes>(kMembers)[lane];
      handlers[lane] = group.op->run;
    });
  }
  for (Lanes left = at_collective_; left != 0;) {
    const unsigned first = std::countr_zero(left);
    Lanes alike = 0;
    for_each_lane(left, [&](unsigned lane) {
      alike |= Lanes{members[lane] == members[first] && handlers[lane] == handlers[first]} << lane;
    });
    left &= ~alike;
    if (by_force || (members[first] & live_ & ~alike) == 0) run_together(alike);
    if (by_force) break;
  }
  return true;
}

// The lanes stand at different ops or in different frames, so their operands go through a frame made for the purpose.
void Warp::run_together(Lanes lanes) {
  std::array<LaneArray<uint32_t>, kCollectiveSlots> slots{};
  std::array<Group, kWarpSize> parts;
  const Op* sample = nullptr;
  unsigned part_count = 0;
  for (Group& group : groups()) {
    if ((group.lanes & lanes) == 0) continue;
    const Group& part = parts[part_count++] = {group.op, group.frame, group.lanes & lanes};
    sample = group.op;
    group.lanes &= ~lanes;
    for (unsigned slot = kMembers; slot < kCollectiveSlots; ++slot) {
      Baseline::blend(slots[slot].data(), part.step(this).in<uint32_t>(slot), slots[slot].data(), part.lanes);
    }
  }
  const auto is_empty = [](const Group& group) { return group.lanes == 0; };
  group_count_ = std::remove_if(groups().begin(), groups().end(), is_empty) - groups().begin();
  at_collective_ &= ~lanes;

  Op op = *sample;
  for (int slot = 0; slot < kCollectiveSlots; ++slot)
    op.slots[slot] = (slot - kCollectiveSlots) * slot_bytes(Width::Word);
  op.run(op, reinterpret_cast<std::byte*>(slots.data() + slots.size()), lanes, this);

  for (const Group& part : std::span(parts).first(part_count)) {
    for (const unsigned slot : {kResult, kSecondResult}) {
      write_lanes(Baseline{}, part.step(this).out<uint32_t>(slot), slots[slot].data(), part.lanes);
    }
    park(part.op + 1, part.frame, part.lanes);
  }
}

void Warp::arrive_at_barrier() {
  const Step first = groups_.front().step(this);
  arrival_ = {.barrier = first.in<uint32_t>(kBarrierId)[first.first_lane()] % kBarrierCount,
              .thread_count = first.in<uint32_t>(kThreadCount)[first.first_lane()],
              .waits = first.op.mode != kArriveOnly};
  running_op_ = &first.op;
  running_frame_ = groups_.front().frame;
  for (const Group& group : groups()) {
    if (group.op->mode != kWaitAndCount) continue;
    const auto* votes = group.step(this).in<uint32_t>(kVote);
    for_each_lane(group.lanes, [&](unsigned lane) { arrival_.votes += votes[lane] != 0; });
  }
}

void Warp::leave_barrier(uint32_t votes) {
  for (Group& group : groups()) {
    if (group.op->mode == kWaitAndCount) {
      for_each_lane(group.lanes, [&](unsigned lane) { group.step(this).out<uint32_t>(kVotes)[lane] = votes; });
    }
    ++group.op;
    group.wait = Wait::None;
  }
  status_ = Status::Ready;
}

const ptx::Instruction* Warp::faulting_instruction() const {
  const Routine& routine = *running_frame_->routine;
  return routine.sources[running_op_ - routine.ops.data()];
}

}  // namespace cuvet::cpu
