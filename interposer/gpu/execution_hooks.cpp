// The driver's launches, waits, contexts and modules.

#include "interposer/calls/describe.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/kernel_trace.h"
#include "interposer/gpu/kernels.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

using std::size_t;

// For CUlaunchConfig and CUDA_KERNEL_NODE_PARAMS.
template <typename Shape>
Launch launch_of(DriverCall& call, const void* handle, const Shape& shape, void* const* values, void* const* extra) {
  Launch launch{.grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                .dynamic_shared = shape.sharedMemBytes};
  call.kernel = kernel_for_launch(handle, caller_of(call));
  if (call.kernel != nullptr) {
    launch.kernel = call.kernel->seen.id;
    launch.arguments = gather_arguments(*call.kernel, values, extra);
  }
  return launch;
}

CallRecord launch_extended(DriverCall& call, const CUlaunchConfig* config, const void* handle, void* const* values,
                           void* const* extra) {
  if (config == nullptr) return {};
  Launch launch = launch_of(call, handle, *config, values, extra);
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->attrs != nullptr ? config->numAttrs : 0)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = attribute.value.cooperative != 0;
  }
  return queued(std::move(launch), config->hStream);
}

template <bool kCooperative>
CallRecord launch(DriverCall& call, const void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                  void* const* values, void* const* extra) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream};
  // cuLaunchCooperativeKernel has no `extra`.
  Launch result = launch_of(call, handle, config, values, kCooperative ? nullptr : extra);
  result.cooperative = kCooperative;
  return queued(std::move(result), stream);
}

template <typename Parameters>
CallRecord kernel_node(DriverCall& call, const Parameters* p) {
  if (p == nullptr) return {};
  const void* handle = p->func != nullptr ? static_cast<const void*>(p->func) : p->kern;
  return describe::graph_node(launch_of(call, handle, *p, p->kernelParams, p->extra));
}

template <size_t kParametersArgument>
CallRecord set_kernel_node(DriverCall& call) {
  return kernel_node(call, call.argument<const CUDA_KERNEL_NODE_PARAMS*>(kParametersArgument));
}

template <size_t kParametersArgument>
CallRecord set_any_node(DriverCall& call) {
  const auto* p = call.argument<const CUgraphNodeParams*>(kParametersArgument);
  if (p == nullptr) return {};
  switch (p->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return kernel_node(call, &p->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return describe::graph_node(copy_of(p->memcpy.copyParams));
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return describe::graph_node(describe::memset_node(p->memset));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return describe::graph_node(
          describe::allocate(&p->alloc.dptr, p->alloc.bytesize, MemoryKind::Device, Family::Pool));
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return describe::graph_node(Free{{.address = p->free.dptr}, Family::Pool});
    default:
      return {};
  }
}

CallRecord launch_graph(std::uint64_t graph, CUstream stream) { return queued(GraphLaunch{graph}, stream); }

CallRecord wait_for_device() { return blocking(describe::wait_device()); }

template <bool kQuery>
CallRecord wait_for_stream(CUstream stream) {
  return {describe::wait_stream(kQuery), reinterpret_cast<StreamId>(stream)};
}

template <bool kQuery>
CallRecord wait_for_event(CUevent event) {
  return blocking(describe::wait_event(event, kQuery));
}

// It fails unless both events have happened.
CallRecord time_events(float* /*elapsed*/, CUevent /*start*/, CUevent end) { return wait_for_event<true>(end); }
CallRecord record_event(std::uint64_t event, CUstream stream) { return queued(RecordEvent{event}, stream); }
CallRecord stream_waits(CUstream stream, std::uint64_t event) { return queued(StreamWaitsForEvent{event}, stream); }
CallRecord signal_host(CUstream stream) { return queued(StreamSignalsHost{}, stream); }
CallRecord signal_semaphores(const void* /*semaphores*/, const void* /*values*/, unsigned /*count*/, CUstream stream) {
  return signal_host(stream);
}

CallRecord destroy_context(std::uint64_t context) {
  this_thread.context = context;
  return blocking(Reset{});
}

CallRecord reset_device(CUdevice device) {
  // Retaining an active context only counts a user more; retaining another would start it.
  unsigned flags = 0;
  int active = 0;
  CUcontext context = nullptr;
  CUVET_DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active);
  if (active != 0 && CUVET_DRIVER(cuDevicePrimaryCtxRetain)(&context, device) == CUDA_SUCCESS) {
    CUVET_DRIVER(cuDevicePrimaryCtxRelease)(device);
  }
  return destroy_context(reinterpret_cast<std::uint64_t>(context));
}

void load_image(DriverCall& call, const void* const* module, const void* image) {
  note_image(*module, image, caller_of(call));
}
void load_file(DriverCall& call, const void* const* module, const char* path) {
  note_file(*module, path, caller_of(call));
}
void get_function(const void* const* function, const void* module, const char* name) {
  note_kernel(*function, module, name, false);
}
void get_kernel(const void* const* kernel, const void* library, const char* name) {
  note_kernel(*kernel, library, name, true);
}
void get_function_of_kernel(const void* const* function, const void* kernel) {
  note_function_of_kernel(*function, kernel);
}
void get_module_of_library(const void* const* module, const void* library) { note_module_of_library(*module, library); }

// The caller may have asked for only one of the two outputs.
void get_variable(DriverCall& call) {
  CUdeviceptr address = 0;
  size_t size = 0;
  DriverCall again{call.hook, call.arguments};
  again.arguments[0] = reinterpret_cast<RawArgument>(&address);
  again.arguments[1] = reinterpret_cast<RawArgument>(&size);
  if (again.forward() != CUDA_SUCCESS) return;
  unsigned managed = call.hook.name == "cuLibraryGetManaged" ? 1 : 0;
  if (managed == 0) CUVET_DRIVER(cuPointerGetAttribute)(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  note_current_context();
  cuvet_recorder()->add_symbol(call.argument<const char*>(3), address, size, managed != 0);
}

}  // namespace

CUVET_HOOK(cuInit, pass_through)
CUVET_HOOK(cuCtxDestroy_v2, destroy_context)
CUVET_HOOK(cuDevicePrimaryCtxReset_v2, reset_device)
CUVET_HOOK_SINCE(cuDevicePrimaryCtxReset, 7000, reset_device)

CUVET_HOOK_TWINS(cuLaunchKernel, _ptsz, launch<false>)
CUVET_HOOK_TWINS(cuLaunchCooperativeKernel, _ptsz, launch<true>)
CUVET_HOOK_TWINS(cuLaunchKernelEx, _ptsz, launch_extended)
CUVET_HOOK_TWINS(cuGraphLaunch, _ptsz, launch_graph)
CUVET_HOOK(cuGraphAddKernelNode_v2, set_kernel_node<4>)
CUVET_HOOK(cuGraphKernelNodeSetParams_v2, set_kernel_node<1>)
CUVET_HOOK(cuGraphExecKernelNodeSetParams_v2, set_kernel_node<2>)
CUVET_HOOK_SINCE(cuGraphAddNode, 12020, set_any_node<4>)
CUVET_HOOK_SINCE(cuGraphAddNode_v2, 12030, set_any_node<5>)
CUVET_HOOK_SINCE(cuGraphNodeSetParams, 12020, set_any_node<1>)
CUVET_HOOK_SINCE(cuGraphExecNodeSetParams, 12020, set_any_node<2>)
CUVET_HOOK_SINCE(cuGraphConditionalHandleCreate, 12030, end_kernel_trace_for_conditional)

CUVET_HOOK(cuCtxSynchronize, wait_for_device)
CUVET_HOOK_SINCE(cuCtxSynchronize_v2, 13000, wait_for_device)
CUVET_HOOK_TWINS(cuStreamSynchronize, _ptsz, wait_for_stream<false>)
CUVET_HOOK_TWINS(cuStreamQuery, _ptsz, wait_for_stream<true>)
CUVET_HOOK(cuEventSynchronize, wait_for_event<false>)
CUVET_HOOK(cuEventQuery, wait_for_event<true>)
CUVET_HOOK(cuEventElapsedTime, time_events)
CUVET_HOOK_SINCE(cuEventElapsedTime_v2, 12080, time_events)
CUVET_HOOK_TWINS(cuEventRecord, _ptsz, record_event)
CUVET_HOOK_TWINS(cuEventRecordWithFlags, _ptsz, record_event)
CUVET_HOOK_TWINS(cuStreamWaitEvent, _ptsz, stream_waits)
CUVET_HOOK_TWINS(cuLaunchHostFunc, _ptsz, signal_host)
CUVET_HOOK_TWINS(cuStreamAddCallback, _ptsz, signal_host)
CUVET_HOOK_TWINS(cuStreamWriteValue32_v2, _ptsz, signal_host)
CUVET_HOOK_TWINS(cuStreamWriteValue64_v2, _ptsz, signal_host)
CUVET_HOOK_TWINS(cuStreamBatchMemOp_v2, _ptsz, signal_host)
CUVET_HOOK_TWINS(cuSignalExternalSemaphoresAsync, _ptsz, signal_semaphores)

CUVET_HOOK(cuModuleLoadData, load_image)
CUVET_HOOK(cuModuleLoadDataEx, load_image)
CUVET_HOOK(cuModuleLoadFatBinary, load_image)
CUVET_HOOK(cuLibraryLoadData, load_image)
CUVET_HOOK(cuModuleLoad, load_file)
CUVET_HOOK(cuLibraryLoadFromFile, load_file)
CUVET_HOOK(cuModuleUnload, note_unload)
CUVET_HOOK(cuLibraryUnload, note_unload)
CUVET_HOOK(cuModuleGetFunction, get_function)
CUVET_HOOK(cuLibraryGetKernel, get_kernel)
CUVET_HOOK(cuKernelGetFunction, get_function_of_kernel)
CUVET_HOOK(cuLibraryGetModule, get_module_of_library)
CUVET_HOOK(cuModuleGetGlobal_v2, get_variable)
CUVET_HOOK(cuLibraryGetGlobal, get_variable)
CUVET_HOOK(cuLibraryGetManaged, get_variable)

}  // namespace cuvet::gpu
