#pragma once

namespace cuvet {

// The enumerator's name in the toolkit's headers, or null for a code that they do not list.
inline const char* runtime_error_name(int code) {
  switch (code) {
#include "runtime_error_names.inc"
    default:
      return nullptr;
  }
}

inline const char* driver_error_name(int code) {
  switch (code) {
#include "driver_error_names.inc"
    default:
      return nullptr;
  }
}

}  // namespace cuvet
