#pragma once

// Walks the machine code that runs after a call: along every branch, into the functions that concern the question, and
// out into the callers on the stack. What a loop changes is known in its first round only.

#include "src/debuginfo/call_stack.h"
#include "src/debuginfo/question.h"

namespace cuvet::debuginfo {

// `state` is as the call leaves it. The snapshot may be empty.
void follow(Question& question, const CallStack& stack, const Snapshot& snapshot, MachineState state);

}  // namespace cuvet::debuginfo
