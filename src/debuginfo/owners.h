#pragma once

// Whose code something is, judged by its name.

#include <string_view>

#include "interposer/events.h"
#include "rules/finding.h"

namespace cuvet::debuginfo {

Owner owner_of_object(const ObjectLoaded& loaded);
Owner owner_of_source(std::string_view path);
// For a function that has no debug information.
Owner owner_of_symbol(std::string_view symbol);
// `name` is qualified, and has no parameters.
Owner owner_of_function(std::string_view name);

// Functions of the system's libraries that call nothing of the program's, and read no number through a pointer.
bool is_self_contained(std::string_view symbol);

bool is_python_interpreter(std::string_view object_path);
// Whether nvcc generated the function, to pass the arguments of a <<<>>> on to the runtime.
bool is_launch_stub(std::string_view name);

}  // namespace cuvet::debuginfo
