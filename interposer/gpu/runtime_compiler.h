#pragma once

// NVRTC and the driver's linker give a program a bare cubin, and the checks need PTX. Hooks on them keep it.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace cuvet::gpu {

// For a cubin that `caller` has just had made. It asks for the PTX, which may be empty, only if that is of use.
void remember_ptx(const void* cubin, const void* caller, const std::function<std::string()>& make_text);

// Null unless the user's own source was compiled to this cubin under cuvet, by this process or an earlier one.
std::optional<std::string> ptx_behind(std::string_view cubin);

// What dlsym is to give in place of `real`.
void* guard_compiler_function(std::string_view name, void* real);

}  // namespace cuvet::gpu
