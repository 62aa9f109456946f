// The two ways in which a call ends badly: with a CUDA error, or because the CPU device cannot run it.
#pragma once

#include <driver_types.h>

#include <string_view>

namespace cuvet::cpu {

// Thrown to make the current call return `code`.
struct Failure {
  cudaError_t code;
};

[[noreturn]] void fail(cudaError_t code);

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) fail(code);
}

// Where the program gave a pointer that CUDA tests for null.
template <typename T>
T& required(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// Says that the CPU device cannot run `what`, and ends the program.
[[noreturn]] void refuse(std::string_view what, std::string_view way_out = "use a GPU");

}  // namespace cuvet::cpu
