#pragma once

// CUPTI's record of which kernels ran, as KernelRan events.

#include "interposer/events.h"

namespace cuvet::gpu {

void start_kernel_trace();
void stop_kernel_trace();
bool is_tracing_kernels();
// Before a graph gets a conditional node: on a shared GPU, a traced one may run the wrong body.
void end_kernel_trace_for_conditional();
// After each successful launch: stops it once it has seen kTracedKernels. At exit CUPTI would crash on that.
void bound_kernel_trace();

// If the call launches kernels, their records will carry this correlation id.
void expect_kernels(std::uint32_t correlation, const CallEntered& call);

}  // namespace cuvet::gpu
