#pragma once

// The executable and the shared libraries of this process.

#include <optional>
#include <string_view>

#include "interposer/memory/host_memory.h"

namespace cuvet {

struct HostObject {
  Range range;
  bool library = false;  // a vendor's, or part of a Python package
  bool cpu_device = false;
  bool is_python_extension = false;
};

bool is_library_path(std::string_view path);
// cuBLAS and its kin, whose data are floating-point numbers and indices.
bool is_numerical_library(std::string_view path);
bool is_python_extension(std::string_view path);

// Null unless the program has loaded it.
void* loaded_library(const char* name);

// The loader's name for the object around an address, or an empty one.
const char* object_path(const void* address);

// Publishes the objects that were loaded since the last call. Cheap if there are none.
void announce_objects();

// Among those announced.
std::optional<HostObject> object_at(Address address);

// This library, the driver or CUPTI: frames that are no part of the program. It takes no lock.
bool is_tool_code(Address address);
// Tells is_tool_code of the object that holds this function.
void mark_tool_code(const void* function);

// Whether an object that was loaded at start-up holds kernels or links to CUDA.
bool starts_with_device_code();

}  // namespace cuvet
