#pragma once

// What is asked of the machine code that runs after a call. follow() walks the code and moves values about; a question
// says which values matter, and judges what is done with them.

#include "rules/program_info.h"
#include "src/debuginfo/machine_state.h"

namespace cuvet::debuginfo {

using Operand = ZydisDecodedOperand;

constexpr Register kArguments[] = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
constexpr Address kObjectReach = 512;  // how far before a field a pointer to its object may point

inline bool any_holds(std::span<const Value> values) {
  return std::ranges::any_of(values, [](const Value& value) { return value.holds == Holds::Yes; });
}

// Whether the value is in a register that takes an argument.
inline bool is_passed(const MachineState& state) {
  return std::ranges::any_of(kArguments, [&](Register number) { return state[number].holds == Holds::Yes; });
}

// An instruction that is about to run.
struct Step {
  const CodeAddress& place;
  const Instruction& instruction;
  std::size_t frame = 0;   // of the stack at the start
  bool in_callee = false;  // in a function that was called after the start
};

class Question {
 public:
  virtual ~Question() = default;

  // Whether a path in this state can still tell anything.
  virtual bool is_open(const MachineState& state) const { return state.holds_anywhere(); }
  // Whether it can be asked of a frame that no snapshot describes.
  virtual bool needs_snapshot() const { return true; }
  // Main returns. Says whether what runs after it matters.
  virtual bool outlives_main(MachineState&) { return false; }

  // What a read of memory gives. `address` is absent if it cannot be worked out.
  virtual Value load(const Step& step, const Operand& operand, std::optional<Address> address, MachineState& state) = 0;
  // A value that is followed goes to memory. False if it is as good as gone.
  virtual bool store(const Step& step, const Operand& operand, std::optional<Address> address) = 0;
  // It is part of an address, or is pushed.
  virtual void index() {}
  virtual void push() {}
  // Any instruction but a move or a branch, with the values that it reads. Says what its result holds.
  virtual Holds compute(const Step& step, std::span<const Value> inputs) = 0;

  // Whether a function has to be read. It is if it is given the value in a register.
  virtual bool concerns(const Callee& callee, const MachineState& state) const = 0;
  // A call whose code is not read.
  virtual void skip(const CodeAddress& caller, const Callee& callee, bool is_cuda, MachineState& state) = 0;

  Use use() const { return done ? Use::Used : unsure ? Use::Unknown : Use::Discarded; }

  bool done = false;    // some path does what is asked about
  bool unsure = false;  // some path took the value out of sight
};

}  // namespace cuvet::debuginfo
