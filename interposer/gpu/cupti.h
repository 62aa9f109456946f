#pragma once

// CUPTI, loaded only once a process starts CUDA.

#include <cupti.h>

#include "interposer/host/next_function.h"

namespace cuvet::gpu {

// The one that is in use for tracing.
inline constinit void* cupti_library = nullptr;

}  // namespace cuvet::gpu

#define CUVET_CUPTI(function) ::cuvet::library_symbol<decltype(&(function))>(::cuvet::gpu::cupti_library, #function)
