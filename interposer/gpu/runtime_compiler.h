#pragma once

// NVRTC and the driver's linker give a program a bare cubin, and the checks need PTX. Hooks on them keep it.

#include <optional>
#include <string>
#include <string_view>

namespace cuvet::gpu {

// Null unless the user's own source was compiled to this cubin under cuvet, by this process or an earlier one.
std::optional<std::string> ptx_behind(std::string_view cubin);

// What dlsym is to give in place of `real`.
void* guard_compiler_function(std::string_view name, void* real);

}  // namespace cuvet::gpu
