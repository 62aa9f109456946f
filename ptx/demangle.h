#pragma once

#include <string>

namespace cuvet::ptx {

// The C++ spelling of a kernel's or variable's name. One that is not mangled stays as it is.
std::string demangle(const std::string& name);

}  // namespace cuvet::ptx
