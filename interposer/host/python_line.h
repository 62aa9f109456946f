#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cuvet {

struct PythonLine {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
  auto operator<=>(const PythonLine&) const = default;
};

bool is_python_process();

// The innermost line of the user's own that this thread is running. It takes a hundred microseconds or more.
std::optional<PythonLine> current_python_line();

}  // namespace cuvet
