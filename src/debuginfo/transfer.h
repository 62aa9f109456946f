#pragma once

// What one instruction that does not branch does to a MachineState, and to the value that is followed.

#include "src/debuginfo/question.h"

namespace cuvet::debuginfo {

void transfer(const Step& step, MachineState& state, Question& question);

}  // namespace cuvet::debuginfo
