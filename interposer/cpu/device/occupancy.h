#pragma once

#include "interposer/cpu/device/modules.h"

namespace cuvet::cpu {

// How many blocks of the kernel an H100's multiprocessor holds at once.
int resident_blocks(const LoadedKernel& kernel, int threads, std::size_t dynamic_shared);

// The most dynamic shared memory with which it holds `blocks`.
std::size_t dynamic_shared_for(const LoadedKernel& kernel, int blocks, int threads);

}  // namespace cuvet::cpu
