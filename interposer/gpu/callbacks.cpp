#include "interposer/gpu/callbacks.h"

#include <algorithm>
#include <mutex>

#include "interposer/gpu/kernel_trace.h"
#include "interposer/gpu/runtime_functions.h"
#include "interposer/gpu/tracing.h"
#include "interposer/host/ration.h"
#include "interposer/host/session.h"

namespace cuvet::gpu {
namespace {

constexpr CUpti_CallbackDomain kRuntime = CUPTI_CB_DOMAIN_RUNTIME_API, kDriver = CUPTI_CB_DOMAIN_DRIVER_API;
constexpr CUpti_CallbackId kMostFunctions = 1024;

struct Watched {
  RuntimeFunction function;
  // Frameworks make such a query many times for each kernel. It is muted after its first calls, until any call fails.
  bool is_polled = false;
  std::atomic<unsigned> entered, returned;
};
constexpr unsigned kCallsBeforeMuting = 1000;

std::array<Watched, kMostFunctions> runtime_functions;
CUpti_SubscriberHandle subscriber = nullptr;
constinit std::mutex switching;  // CUPTI leaves that to its client
std::atomic<bool> any_call_failed;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Only with `switching` held.
void switch_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
  static const auto enable = CUVET_CUPTI(cuptiEnableCallback);
  if (subscriber != nullptr) enable(on ? 1 : 0, subscriber, domain, id);
}

template <typename Wanted>
void switch_on(CUpti_CallbackDomain domain, Wanted wanted) {
  const auto get_name = CUVET_CUPTI(cuptiGetCallbackName);
  const std::lock_guard lock(switching);
  for (CUpti_CallbackId id = 1; id < kMostFunctions; ++id) {
    const char* name = nullptr;
    if (get_name(domain, id, &name) == CUPTI_SUCCESS && name != nullptr && wanted(id, name))
      switch_callback(domain, id, true);
  }
  CUVET_CUPTI(cuptiGetLastError)();
}

// The program may now read the error, and that must be seen.
void note_failure() {
  if (any_call_failed.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(switching);
  for (CUpti_CallbackId id = 1; id < kMostFunctions; ++id) {
    if (runtime_functions[id].is_polled) switch_callback(kRuntime, id, true);
  }
  any_call_failed = true;
}

void mute(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::lock_guard lock(switching);
  if (domain == kDriver || !any_call_failed) switch_callback(domain, id, false);
}

// Muting must not part a call's entry from its return. So it waits for the first calls to return, and the later ones
// are not entered unless they fail.
void on_polled_call(CUpti_CallbackId id, const CUpti_CallbackData& call, int result) {
  static constinit thread_local bool was_entered = false;
  Watched& watched = runtime_functions[id];
  if (call.callbackSite == CUPTI_API_ENTER) {
    was_entered = take_turn(watched.entered, kCallsBeforeMuting);
    if (was_entered) runtime_call_entered(watched.function, call.functionParams, call.correlationId);
  } else if (std::exchange(was_entered, false)) {
    runtime_call_returned(watched.function, result);
    if (++watched.returned == kCallsBeforeMuting) mute(kRuntime, id);
  } else if (result != 0) {
    runtime_call_entered(watched.function, call.functionParams, call.correlationId);
    runtime_call_returned(watched.function, result);
  }
}

void on_runtime_call(CUpti_CallbackId id, const CUpti_CallbackData& call, int result) {
  const Watched& watched = runtime_functions[id];
  if (result != cudaSuccess && result != cudaErrorNotReady) note_failure();
  if (watched.is_polled) {
    on_polled_call(id, call, result);
  } else if (call.callbackSite == CUPTI_API_ENTER) {
    runtime_call_entered(watched.function, call.functionParams, call.correlationId);
  } else {
    runtime_call_returned(watched.function, result);
  }
}

void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call, int result) {
  if (call.callbackSite == CUPTI_API_ENTER) return traced_driver_call_entered(call.correlationId);
  const std::string_view name = without_suffixes(call.functionName);
  traced_driver_call_returned(name, result);
  // The hooks see these, and only the kernel trace needs their callbacks too.
  if (!is_tracing_kernels() && is_one_of(name, {"cuLaunchKernel", "cuLaunchKernelEx", "cuGraphLaunch"}))
    mute(kDriver, id);
}

void CUPTIAPI on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(details);
  const bool has_result = call.callbackSite == CUPTI_API_EXIT && call.functionReturnValue != nullptr;
  const int result = has_result ? *static_cast<const int*>(call.functionReturnValue) : 0;
  if (session_connected()) {
    domain == kDriver ? on_driver_call(id, call, result) : on_runtime_call(id, call, result);
  } else if (result != 0) {
    report_failure_without_ring(without_suffixes(call.functionName));
  }
}

bool watch_runtime_function(CUpti_CallbackId id, const char* callback_name) {
  Watched& watched = runtime_functions[id];
  watched.function = runtime_function(callback_name);
  const std::string_view name = watched.function.name;
  watched.is_polled = !session_policy().publish_every_call &&
                      is_one_of(name, {"cudaGetDevice", "cudaGetLastError", "cudaPeekAtLastError",
                                       "cudaStreamIsCapturing", "cudaStreamGetCaptureInfo"});
  // The others return something other than a cudaError_t, or only prepare a launch.
  return name.starts_with("cuda") &&
         !is_one_of(name, {"cudaGetErrorName", "cudaGetErrorString", "cudaCreateChannelDesc"});
}

// The runtime and cuvet ask these all the time, and a failure is only one of their answers.
bool is_driver_query(std::string_view name) {
  return is_one_of(name, {"cuCtxGetCurrent", "cuCtxGetDevice", "cuCtxGetId", "cuDevicePrimaryCtxGetState",
                          "cuStreamIsCapturing", "cuStreamGetCaptureInfo"});
}

}  // namespace

CUptiResult subscribe_to_calls() {
  const CUptiResult result = CUVET_CUPTI(cuptiSubscribe)(&subscriber, on_callback, nullptr);
  if (result == CUPTI_SUCCESS) switch_on(kRuntime, watch_runtime_function);
  return result;
}

void unsubscribe_from_calls() {
  std::unique_lock lock(switching);
  CUpti_SubscriberHandle handle = std::exchange(subscriber, nullptr);
  // It may wait for a callback, which may want the lock.
  lock.unlock();
  CUVET_CUPTI(cuptiUnsubscribe)(handle);
}

void trace_driver_calls() {
  static std::atomic<bool> enabled;
  if (enabled.load(std::memory_order_relaxed) || !is_tracing() || enabled.exchange(true)) return;
  switch_on(kDriver, [](CUpti_CallbackId, const char* name) { return !is_driver_query(without_suffixes(name)); });
}

}  // namespace cuvet::gpu
