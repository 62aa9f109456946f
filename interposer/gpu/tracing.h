#pragma once

// The CUPTI subscription. The driver starts it, through CUDA_INJECTION64_PATH; a program that wants CUPTI for itself
// ends it.

namespace cuvet::gpu {

bool is_tracing();

// Does nothing the second time.
void start_tracing();

// For a program that looks up one of CUPTI's functions: our stand-in, if `real` is one that takes CUPTI over, or else
// `real`.
void* guard_cupti_function(const char* name, void* real);

}  // namespace cuvet::gpu
