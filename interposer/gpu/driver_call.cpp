#include "interposer/gpu/driver_call.h"

#include "interposer/calls/describe.h"
#include "interposer/calls/error_names.h"
#include "interposer/gpu/captures.h"
#include "interposer/gpu/checked_driver.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/kernel_trace.h"
#include "interposer/gpu/kernels.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/gpu/tracing.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

void describe_call(DriverCall& call) {
  CallRecord& record = call.record.emplace(call.hook.describe(call));
  auto* const given = reinterpret_cast<CUstream>(record.stream);
  call.stream = given != nullptr ? given : call.hook.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  record.stream = describe::stream_id(call.stream, false);
  if (record.asynchronous && !record.captured && any_capture_began() && call.stream != CU_STREAM_LEGACY) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUVET_DRIVER(cuStreamIsCapturing)(call.stream, &status);
    record.captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  if (std::holds_alternative<Allocate>(record.operation)) note_current_context();
}

bool launches(const DriverCall& call) {
  return call.record && !call.record->captured &&
         (call.kernel != nullptr || std::holds_alternative<GraphLaunch>(call.record->operation));
}

void after_init(CUresult result) {
  if (result == CUDA_SUCCESS) {
    announce_device(0);
    // The program may have cleared or changed the variable through which the driver would have done it.
    start_tracing();
    return;
  }
  // A program may hide the GPU from a child on purpose.
  const char* name = driver_error_name(result);
  cuvet_recorder()->publish(Gap{std::string("the CUDA driver did not start (") +
                                    (name != nullptr ? name : "an unknown error") +
                                    "); mend it, or check the program with --device cpu",
                                result != CUDA_ERROR_NO_DEVICE});
}

}  // namespace

void* driver_symbol(const char* name) {
  static constinit std::atomic<void*> library = nullptr;
  if (library == nullptr) library = loaded_library("libcuda.so.1");
  void* symbol = library != nullptr ? libc_dlsym()(library, name) : nullptr;
  if (symbol == nullptr) {
    dlerror();
  } else if (session_policy().device == DeviceKind::Gpu) {
    mark_tool_code(symbol);
  }
  return symbol;
}

CUresult DriverCall::forward() const {
  return std::apply(reinterpret_cast<RawFunction*>(hook.real.load(std::memory_order_relaxed)), arguments);
}

CUresult dispatch(DriverHook& hook, const RawArguments& arguments, const void* return_address) {
  if (hook.real.load(std::memory_order_relaxed) == nullptr) {
    hook.real = driver_symbol(hook.symbol);
    if (hook.real == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  }
  DriverCall call{hook, arguments, reinterpret_cast<Address>(return_address)};
  if (session_policy().device != DeviceKind::Gpu || is_in_driver_hook() || is_tool_code(call.return_address)) {
    return call.forward();
  }
  cuvet_recorder();
  if (!session_connected()) {
    // The parent of a fork may have come here without starting the driver, which leaves the child free to.
    const CUresult result = call.forward();
    if (hook.name == "cuInit" && result == CUDA_SUCCESS) report_unchecked_process();
    return result;
  }

  OpenDriverCall open(call);
  if (hook.describe != nullptr) describe_call(call);
  open.enter();
  const CUresult result = run_checked(call);
  if (result == CUDA_SUCCESS && hook.after_success != nullptr) hook.after_success(call);
  if (result != CUDA_SUCCESS && call.kernel != nullptr) announce_limits(*call.kernel);
  if (hook.name == "cuInit") after_init(result);
  open.leave(result);
  if (result == CUDA_SUCCESS && launches(call)) bound_kernel_trace();
  return result;
}

}  // namespace cuvet::gpu
