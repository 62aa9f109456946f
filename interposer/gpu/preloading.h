#pragma once

// Loading a kernel waits for the device. So a program whose kernels wait for one another loads them first, by asking
// for their attributes, and their checked copies have to be loaded early too.

#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/kernels.h"

namespace cuvet::gpu {

// Before a launch of `next`. A lone question about that kernel only prepares the launch, and loads nothing.
void load_asked_kernels(CheckedContext& context, const Kernel& next);

}  // namespace cuvet::gpu
