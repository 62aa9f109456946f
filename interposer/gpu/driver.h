#pragma once

// The real driver, past our hooks.

#include <cuda.h>

#include "interposer/host/next_function.h"

namespace cuvet::gpu {

// Null if the program has not loaded the driver, or that has no such symbol.
void* driver_symbol(const char* name);

}  // namespace cuvet::gpu

// CUVET_DRIVER(cuMemAlloc)(&pointer, size). Only for use from a hook, when the driver is known to be loaded.
#define CUVET_DRIVER(function)                                                                        \
  ([] {                                                                                               \
    static const auto real =                                                                          \
        reinterpret_cast<decltype(&(function))>(::cuvet::gpu::driver_symbol(CUVET_SYMBOL(function))); \
    return real;                                                                                      \
  }())

namespace cuvet::gpu {

inline CUdevice current_device() {
  CUdevice device = 0;
  CUVET_DRIVER(cuCtxGetDevice)(&device);
  return device;
}

}  // namespace cuvet::gpu
