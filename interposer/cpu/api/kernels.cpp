// Launches, and what a program can ask about a kernel.

#include "interposer/cpu/api/entries.h"
#include "interposer/cpu/api/requests.h"
#include "interposer/cpu/device/occupancy.h"

namespace cuvet::cpu {
namespace {

bool launches_block() {
  static const char* const setting = std::getenv("CUDA_LAUNCH_BLOCKING");
  static const bool block = setting != nullptr && std::string_view(setting) == "1";
  return block;
}

void submit(Call& call, const LaunchRequest& request, cudaStream_t stream, RuntimeVersion version) {
  Device& device = call.begin_queued(request.launch, stream);
  call.submit(request.check(device, version));
  if (launches_block() && !device.streams.is_capturing(*call.stream())) device.wait({call.stream()->queue->tail()});
}

template <RuntimeVersion kVersion, bool kCooperative>
void launch(Call& call, const void* function, dim3 grid, dim3 block, void** arguments, std::size_t dynamic_shared,
            cudaStream_t stream) {
  submit(call, {function, grid, block, arguments, dynamic_shared, kCooperative}, stream, kVersion);
}

// The attributes that are not named here only tune a GPU, or let it start a kernel early.
template <RuntimeVersion kVersion>
void launch_extended(Call& call, const cudaLaunchConfig_t* configuration, const void* function, void** arguments) {
  const cudaLaunchConfig_t& shape = required(configuration);
  bool cooperative = false;
  std::vector<cudaEvent_t> events;
  for (const cudaLaunchAttribute& attribute : std::span(shape.attrs, shape.numAttrs)) {
    const cudaLaunchAttributeValue& value = attribute.val;
    if (attribute.id == cudaLaunchAttributeCooperative) cooperative = value.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeProgrammaticEvent) events.push_back(value.programmaticEvent.event);
    if (attribute.id == cudaLaunchAttributeLaunchCompletionEvent) events.push_back(value.launchCompletionEvent.event);
    if (attribute.id == cudaLaunchAttributeClusterDimension &&
        value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1) {
      refuse("a launch in thread block clusters");
    }
  }
  submit(call, {function, shape.gridDim, shape.blockDim, arguments, shape.dynamicSmemBytes, cooperative}, shape.stream,
         kVersion);
  for (cudaEvent_t event : events) call.device().streams.record(*call.stream(), call.device().events.get(event));
}

LoadedKernel& kernel_of(Call& call, const void* function) {
  LoadedKernel* kernel = call.device().modules.kernel(function);
  require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  return *kernel;
}

void get_attributes(Call& call, cudaFuncAttributes* out, const void* function) {
  const LoadedKernel& kernel = kernel_of(call, function);
  required(out) = {.sharedSizeBytes = kernel.static_shared,
                   .localSizeBytes = kernel.local_bytes,
                   .maxThreadsPerBlock = static_cast<int>(kernel.max_threads),
                   .numRegs = static_cast<int>(kernel.registers),
                   .ptxVersion = static_cast<int>(kernel.module->ptx_architecture),
                   .binaryVersion = kLimits.architecture,
                   .maxDynamicSharedSizeBytes = static_cast<int>(kernel.max_dynamic_shared),
                   .preferredShmemCarveout = kernel.shared_carveout};
}

void set_attribute(Call& call, const void* function, cudaFuncAttribute attribute, int value) {
  LoadedKernel& kernel = kernel_of(call, function);
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    require(value >= 0 && value + kernel.static_shared <= kLimits.shared_per_block_opt_in);
    kernel.max_dynamic_shared = value;
  } else if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
    require(value >= cudaSharedmemCarveoutDefault && value <= cudaSharedmemCarveoutMaxShared);
    kernel.shared_carveout = value;
  } else {
    require(attribute >= cudaFuncAttributeClusterDimMustBeSet && attribute < cudaFuncAttributeMax);
    refuse("cudaFuncSetAttribute for thread block clusters");
  }
}

void tune(Call& call, const void* function) { kernel_of(call, function); }

void get_name(Call& call, const char** out, const void* function) {
  required(out) = kernel_of(call, function).code->name.c_str();
}

void get_parameter(Call& call, const void* function, std::size_t index, std::size_t* offset, std::size_t* size) {
  const auto& parameters = kernel_of(call, function).parameters;
  require(index < parameters.size());
  required(offset) = parameters[index].offset;
  if (size != nullptr) *size = parameters[index].size;
}

void get_handle(Call& call, const void** out, const void* function) {
  required(out) = kernel_of(call, function).registered->host;
}

void get_resident_blocks(Call& call, int* out, const void* function, int threads, std::size_t dynamic_shared) {
  required(out) = resident_blocks(kernel_of(call, function), threads, dynamic_shared);
}

void get_available_shared(Call& call, std::size_t* out, const void* function, int blocks, int threads) {
  required(out) = dynamic_shared_for(kernel_of(call, function), blocks, threads);
}

template <RuntimeVersion kVersion>
void add_launches(Entries& entries) {
  entries.add<"cudaLaunchKernel", launch<kVersion, false>>();
  entries.add<"cudaLaunchKernel", launch<kVersion, false>>("__cudaLaunchKernel");
  entries.add<"cudaLaunchCooperativeKernel", launch<kVersion, true>>();
  entries.add<"cudaLaunchKernelExC", launch_extended<kVersion>>();
}

}  // namespace

void add_kernel_entries(Entries& entries) {
  entries.is_cuda_12() ? add_launches<RuntimeVersion::Cuda12>(entries) : add_launches<RuntimeVersion::Cuda13>(entries);
  entries.add<"cudaFuncGetAttributes", get_attributes>();
  entries.add<"cudaFuncSetAttribute", set_attribute>();
  entries.add<"cudaKernelSetAttributeForDevice", set_attribute>();
  entries.add<"cudaFuncSetCacheConfig", tune>();
  entries.add<"cudaFuncSetSharedMemConfig", tune>();
  entries.add<"cudaFuncGetName", get_name>();
  entries.add<"cudaFuncGetParamInfo", get_parameter>();
  entries.add<"cudaGetKernel", get_handle>();
  entries.add<"cudaGetFuncBySymbol", get_handle>();
  entries.add<"cudaOccupancyMaxActiveBlocksPerMultiprocessor", get_resident_blocks>();
  entries.add<"cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", get_resident_blocks>();
  entries.add<"cudaOccupancyAvailableDynamicSMemPerBlock", get_available_shared>();
}

}  // namespace cuvet::cpu
