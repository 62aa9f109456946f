#pragma once

#include "interposer/gpu/open_calls.h"

namespace cuvet::gpu {

// By CUPTI's name for the callback, such as "cudaMemcpy_ptds_v7000", which must outlive the result.
RuntimeFunction runtime_function(std::string_view callback_name);

}  // namespace cuvet::gpu
