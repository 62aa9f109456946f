#pragma once

// Which of the program's kernels each checked copy stands for. A graph hands its nodes' functions back.

#include "interposer/gpu/checked_kernel.h"

namespace cuvet::gpu {

// In the current context, into which this loads it.
CUfunction original_function(const Kernel& kernel);
void remember_original(CheckedKernel& checked, CUfunction copy, const CheckedContext& context);

bool any_copy_loaded();
// Null unless the function is a checked copy in that context.
std::shared_ptr<CheckedKernel> kernel_of_copy(CUfunction function, const CheckedContext& context);
// Puts the program's own handles in place of a checked copy's.
void show_original(CUDA_KERNEL_NODE_PARAMS& node);

}  // namespace cuvet::gpu
