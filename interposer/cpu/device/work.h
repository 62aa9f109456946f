// What a stream runs and a graph holds.
#pragma once

#include <driver_types.h>

#include <functional>
#include <memory>
#include <variant>

#include "interposer/cpu/device/failure.h"
#include "interposer/cpu/device/transfer.h"
#include "interposer/cpu/executor/executor.h"

namespace cuvet::cpu {

class Graph;
struct LoadedKernel;
struct StreamEvent;

struct KernelWork {
  LoadedKernel* kernel = nullptr;
  Dim3 grid, block;
  std::uint32_t dynamic_shared = 0;
  bool cooperative = false;
  Bytes arguments;
};

// The program's own code. It is told of a fault in earlier work.
struct HostWork {
  std::function<void(cudaError_t)> function;

  // A host function, unlike a callback, does not run after a fault.
  static HostWork calling(cudaHostFn_t host_function, void* data) {
    require(host_function != nullptr);
    return {[=](cudaError_t status) {
      if (status == cudaSuccess) host_function(data);
    }};
  }
};

struct GraphWork {
  std::shared_ptr<Graph> graph;
};

struct RecordWork {
  std::shared_ptr<StreamEvent> event;
};

struct WaitWork {
  std::shared_ptr<StreamEvent> event;
};

// Stream-ordered memory has its address from the start. Here its contents become undefined.
struct AllocationWork {
  Address address = 0;
  std::size_t size = 0;
};

// These two only order other work.
struct FreeWork {};
struct NoWork {};

using Work = std::variant<NoWork, KernelWork, CopyWork, FillWork, HostWork, GraphWork, RecordWork, WaitWork,
                          AllocationWork, FreeWork>;

}  // namespace cuvet::cpu
