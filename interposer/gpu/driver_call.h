#pragma once

// A call of a hooked driver function. The arguments of each fit six integer registers and eight words of stack, so one
// shape of hook serves them all, and only a table row knows a function's real signature. An IPC handle, which is passed
// by value, needs all eight.

#include <cuda.h>

#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <type_traits>

#include "interposer/calls/recorder.h"

namespace cuvet::gpu {

struct DriverCall;
struct Kernel;
using RawArgument = std::uint64_t;
using RawFunction = CUresult(RawArgument, RawArgument, RawArgument, RawArgument, RawArgument, RawArgument, RawArgument,
                             RawArgument, RawArgument, RawArgument, RawArgument, RawArgument, RawArgument, RawArgument);
using RawArguments = std::array<RawArgument, 14>;

struct DriverHook {
  const char* symbol = nullptr;  // as the driver exports it, such as "cuMemcpyHtoD_v2_ptds"
  int version = 0;               // a CUDA version at which cuGetProcAddress gives this form of the function
  bool per_thread = false;       // a null stream is the thread's own
  // Either may be null. A record's stream is still the handle that the program gave.
  CallRecord (*describe)(DriverCall&) = nullptr;
  void (*after_success)(DriverCall&) = nullptr;
  std::string_view name;  // without suffixes
  std::atomic<void*> real = nullptr;
};

struct DriverCall {
  const DriverHook& hook;
  RawArguments arguments;
  Address return_address = 0;

  // What it asks for, also when the runtime is the caller; only the `address` of each Pointer is set.
  std::optional<CallRecord> record;
  CUstream stream = nullptr;  // the record's, never null
  Kernel* kernel = nullptr;   // of a Launch, unless its handle is null

  template <typename T>
  T argument(std::size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(arguments[index]);
    } else {
      return static_cast<T>(arguments[index]);
    }
  }

  // Calls the driver with `arguments` as they are now.
  CUresult forward() const;
};

// Records the call, and runs it.
CUresult dispatch(DriverHook& hook, const RawArguments& arguments, const void* return_address);

// "cudaMemcpy_ptds_v7000" and "cuMemAlloc_v2" are "cudaMemcpy" and "cuMemAlloc".
constexpr std::string_view without_suffixes(std::string_view symbol) {
  return symbol.substr(0, symbol.find('_', symbol.find_first_not_of('_')));
}

constexpr bool is_per_thread(std::string_view symbol) { return symbol.find("_pt") != std::string_view::npos; }

}  // namespace cuvet::gpu
