#pragma once

// A graph's nodes hold general copies of its kernels, which are right whatever happens to memory. An executable graph
// that is replayed unchanged gets the tailored copies in their place, with limits that are renewed before a launch.

#include "interposer/gpu/driver_call.h"

namespace cuvet::gpu {

CUresult run_graph_launch(const DriverCall& call);
// Before any call of the graph API. A result means that the call has been dealt with.
std::optional<CUresult> prepare_graph_call(const DriverCall& call);
// Before the driver destroys it.
void forget_graphs_of(CUcontext context);

}  // namespace cuvet::gpu
