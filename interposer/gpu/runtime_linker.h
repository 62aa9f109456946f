#pragma once

// Keeps the PTX of what nvJitLink links, for a program that finds its functions with dlsym, as Numba does.

#include <string_view>

namespace cuvet::gpu {

bool is_watched_linker_function(std::string_view name);
// Our stand-in for it, or else `real`.
void* guard_linker_function(std::string_view name, void* real);

}  // namespace cuvet::gpu
