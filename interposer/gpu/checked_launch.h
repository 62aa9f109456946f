#pragma once

#include "interposer/gpu/driver_call.h"

namespace cuvet::gpu {

// A launch, or a call that gives a graph's node its kernel.
CUresult run_launch(DriverCall& call, const Launch& launch);
// Which argument has the parameters, in a call that adds or changes a node.
std::size_t node_argument(const DriverHook& hook);
// Nothing unless the call asks about a kernel node or a variable, or changes a kernel's attributes.
std::optional<CUresult> run_code_query(DriverCall& call);

}  // namespace cuvet::gpu
