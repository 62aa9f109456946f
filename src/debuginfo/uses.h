#pragma once

// What the code after a call does with what the call gave it. A Use is Used if any path uses the value, and Discarded
// only if every path was understood.

#include "rules/program_info.h"
#include "src/debuginfo/call_stack.h"

namespace cuvet::debuginfo {

// Whether anything is done with the call's result but moving it about. The snapshot may be empty.
Use find_result_use(const CallStack& stack, const Snapshot& snapshot);

// Whether the pointer that the call stores at `out` is compared with null.
Use find_null_test(const CallStack& stack, const Snapshot& snapshot, Address out);

HostReads find_reads(const CallStack& stack, const Snapshot& snapshot, const Range& buffer);

}  // namespace cuvet::debuginfo
