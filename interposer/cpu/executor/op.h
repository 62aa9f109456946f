// What PTX is decoded into. An op acts on the 32 lanes of a warp at once; one instruction becomes one op or several.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "interposer/cpu/executor/executor.h"
#include "interposer/memory/rounding.h"

namespace cuvet::cpu {

class Warp;
struct Op;

inline constexpr unsigned kWarpSize = 32;

// One bit per lane.
using Lanes = uint32_t;
inline constexpr Lanes kAllLanes = ~Lanes{0};

template <typename Visit>
void for_each_lane(Lanes lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

// A slot holds one register of a whole warp: a mask of lanes, or an array of 32-bit or of 64-bit values. Narrower
// values lie in words whose upper bits mean nothing.
enum class Width : uint8_t { Predicate, Word, Wide };

constexpr uint32_t slot_bytes(Width width) {
  return width == Width::Predicate ? sizeof(Lanes) : kWarpSize * (width == Width::Word ? 4 : 8);
}

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

// `lanes` is never empty.
using Handler = void (*)(const Op& op, std::byte* frame, Lanes lanes, Warp* warp);

enum class Control : uint8_t {
  Plain,  // Like None, but it has no guard and no lanes can be waiting at it, so it needs no look before it runs.
  None,
  Branch,  // By `immediate` ops.
  Call,    // The function whose address is in slot 0.
  Return,  // From a kernel, the same as Exit.
  Exit,
  Collective,  // Runs its handler once the member lanes have come together; see CollectiveSlot.
  Barrier,     // See BarrierSlot.
};

// All of these slots are words, so that lanes can meet from different instructions.
enum CollectiveSlot : uint8_t { kResult, kSecondResult, kMembers, kInput, kSecondInput, kThirdInput, kCollectiveSlots };
// The result is the number of arrived threads whose vote is not zero. A count of 0 stands for the whole block.
enum BarrierSlot : uint8_t { kVotes, kBarrierId, kThreadCount, kVote };
enum BarrierMode : uint8_t { kWait, kWaitAndCount, kArriveOnly };

inline constexpr unsigned kMaxSlots = 8;

struct alignas(64) Op {
  Handler run = nullptr;
  Handler inner = nullptr;  // For a handler that wraps another, or hands some cases on.
  int64_t immediate = 0;
  int32_t guard = 0;      // A predicate's slot. Slot 0 is the frame's own mask of all lanes.
  int8_t guard_flip = 0;  // -1 for a negated guard.
  Control control = Control::None;
  uint8_t instructions = 0;  // How many PTX instructions this op and the plain ones after it count as.
  uint8_t mode = 0;
  // Results, then sources. Registers lie below the frame, at negative offsets; constants follow the routine's ops, at
  // positive offsets from the op.
  std::array<int32_t, kMaxSlots> slots{};
};

// A handler's arguments.
struct Step {
  const Op& op;
  std::byte* frame;
  Lanes lanes;
  Warp* warp;

  template <typename T>
  const T* in(unsigned slot) const {
    const int32_t offset = op.slots[slot];
    return reinterpret_cast<const T*>((offset < 0 ? frame : reinterpret_cast<const std::byte*>(&op)) + offset);
  }
  template <typename T>
  T* out(unsigned slot) const {
    return reinterpret_cast<T*>(frame + op.slots[slot]);
  }
  void set_predicate(unsigned slot, Lanes value) const {
    Lanes& predicate = *out<Lanes>(slot);
    predicate = lanes == kAllLanes ? value : (predicate & ~lanes) | (value & lanes);
  }
  unsigned first_lane() const { return std::countr_zero(lanes); }
  void hand_to(Handler other) const { other(op, frame, lanes, warp); }
};

// Thrown while a warp runs; it ends the launch.
struct Fault {
  Outcome outcome;
  unsigned lane;
  std::string message;
  DeviceAddress address = 0;
  bool is_write = false;
};

}  // namespace cuvet::cpu
