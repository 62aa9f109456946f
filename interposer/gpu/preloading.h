#pragma once

// Loading a kernel waits for the device. So a program whose kernels wait for one another loads them first, by asking
// for their attributes, and their checked copies have to be loaded early too.

#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/kernels.h"

namespace cuvet::gpu {

// Before a launch of `next`. A kernel that is launched straight after the question needs no copy but the launch's.
void load_asked_kernels(CheckedContext& context, const Kernel& next);

}  // namespace cuvet::gpu
