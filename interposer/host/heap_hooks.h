#pragma once

#include "interposer/memory/host_heap.h"

namespace cuvet {

extern HostHeap host_heap;

// Blocks are always tracked; between these two calls they also get a stack, the first few times for each size and
// caller.
void start_tracing_allocations();
void stop_tracing_allocations();

}  // namespace cuvet
