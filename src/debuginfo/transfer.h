#pragma once

// What one instruction that does not branch does to a MachineState, and to the value that is followed.

#include "src/debuginfo/machine_state.h"

namespace cuvet::debuginfo {

enum class Question : std::uint8_t { AnyUse, NullTest };

struct Verdict {
  bool found = false;   // some path does what the question asks about
  bool unsure = false;  // some path took the value out of sight
};

struct Step {
  Question question;
  const CodeAddress& place;
  const Instruction& instruction;
  bool in_callee = false;  // in a function that was called after the start
};

void transfer(const Step& step, MachineState& state, Verdict& verdict);

}  // namespace cuvet::debuginfo
