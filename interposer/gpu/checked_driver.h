#pragma once

// Where the kernel checks step in between the hooks and the driver. Both functions run inside a hook, so their own
// driver calls, made with CUVET_DRIVER, are not recorded.

#include "interposer/gpu/driver_call.h"
#include "interposer/gpu/kernels.h"

namespace cuvet::gpu {

// Once, at a kernel's first launch and before it is published: settles the status, reason and remedy in `kernel.seen`.
void add_checks(Kernel& kernel);

// Runs every hooked call, after its entry is published and before its return is.
CUresult run_checked(DriverCall& call);

}  // namespace cuvet::gpu
