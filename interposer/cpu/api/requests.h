// What a call asks for, as it is reported, and how that becomes work. Streams and graph nodes share these.
#pragma once

#include "interposer/cpu/api/call.h"
#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {

// Where one side of a copy lies in a CUDA array.
struct ArrayPlace {
  const void* array = nullptr;
  cudaPos first{};     // x in bytes
  bool wraps = false;  // one run of bytes, which goes on from the end of a row to the next
};

struct CopyRequest {
  Copy copy;
  ArrayPlace to, from;  // for the sides that are opaque

  static CopyRequest linear(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
  static CopyRequest to_symbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                               cudaMemcpyKind kind);
  static CopyRequest from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                 cudaMemcpyKind kind);
  static CopyRequest volume(const cudaMemcpy3DParms* parameters);

  // Fails as CUDA would.
  CopyWork check(Device& device) const;
};

struct FillRequest {
  Memset memset;

  FillWork check(Device& device) const;
};

struct LaunchRequest {
  LaunchRequest(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t dynamic_shared,
                bool cooperative = false);

  LoadedKernel* kernel = nullptr;
  cuvet::Launch launch;
  cudaError_t error = cudaSuccess;  // kept for `check`, so that the call is reported as a launch first

  KernelWork check(Device& device, RuntimeVersion version = RuntimeVersion::Cuda13) const;
};

}  // namespace cuvet::cpu
