#include "interposer/cpu/device/occupancy.h"

#include <cuda_runtime_api.h>
// After the runtime's header, whose structs it then accepts.
#include <cuda_occupancy.h>

#include "interposer/cpu/device/failure.h"
#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {
namespace {

struct Inputs {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes function;
  cudaOccDeviceState state;

  explicit Inputs(const LoadedKernel& kernel) {
    cudaDeviceProp properties;
    write_properties(&properties, CUDART_VERSION < 13000 ? RuntimeVersion::Cuda12 : RuntimeVersion::Cuda13);
    device = properties;
    function = cudaFuncAttributes{.sharedSizeBytes = kernel.static_shared,
                                  .maxThreadsPerBlock = static_cast<int>(kernel.max_threads),
                                  .numRegs = static_cast<int>(kernel.registers),
                                  .maxDynamicSharedSizeBytes = static_cast<int>(kernel.max_dynamic_shared)};
    state.carveoutConfig = kernel.shared_carveout;
  }
};

}  // namespace

int resident_blocks(const LoadedKernel& kernel, int threads, std::size_t dynamic_shared) {
  const Inputs in(kernel);
  cudaOccResult result;
  require(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &in.device, &in.function, &in.state, threads,
                                                  dynamic_shared) == CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor;
}

std::size_t dynamic_shared_for(const LoadedKernel& kernel, int blocks, int threads) {
  const Inputs in(kernel);
  std::size_t bytes = 0;
  require(cudaOccAvailableDynamicSMemPerBlock(&bytes, &in.device, &in.function, &in.state, blocks, threads) ==
          CUDA_OCC_SUCCESS);
  return bytes;
}

}  // namespace cuvet::cpu
