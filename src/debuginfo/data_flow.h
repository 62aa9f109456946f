#pragma once

// Follows one value through the machine code that runs after a call: along every branch, into the functions that get
// it, and out into the callers on the stack. The answer is Used if any path uses it, and Discarded only if every path
// was understood.

#include "rules/program_info.h"
#include "src/debuginfo/call_stack.h"

namespace cuvet::debuginfo {

// Whether anything is done with the call's result but moving it about.
Use find_result_use(const CallStack& stack);

// Whether the pointer that the call stores at `out` is compared with null.
Use find_null_test(const CallStack& stack, const Snapshot& snapshot, Address out);

}  // namespace cuvet::debuginfo
