#include "interposer/gpu/checked_driver.h"

#include <cstdlib>

#include "interposer/calls/error_names.h"
#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/checked_graph.h"
#include "interposer/gpu/checked_launch.h"
#include "interposer/gpu/checked_memory.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

CUresult run_wait(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS) return result;
  CheckedContext::for_each([](CheckedContext& context) {
    context.forget_reached();
    context.checks().drain();
  });
  return result;
}

// A program may return without waiting for its last kernels, whose checks would then race with its end.
void await_kernels() {
  if (!session_connected()) return;
  const InsideCuvet inside;
  CheckedContext::for_each([&](CheckedContext& context) {
    if (context.has_faulted()) return;
    const CUresult result = context.await_work(std::chrono::seconds(10)).value_or(CUDA_SUCCESS);
    if (result == CUDA_ERROR_NOT_READY) {
      publish_event(Gap{"a kernel was still running 10 seconds after the program's end; wait for it before returning"});
    } else if (is_sticky(result)) {
      publish_event(Gap{std::string("a kernel that the program never waited for ended with ") +
                        driver_error_name(result) + "; call cudaDeviceSynchronize before returning"});
    } else if (result == CUDA_SUCCESS) {
      context.checks().drain();
    }
  });
}

CUresult run_operation(DriverCall& call) {
  if (call.hook.name.starts_with("cuGraph")) {
    if (const std::optional<CUresult> result = prepare_graph_call(call)) return *result;
  }
  if (!call.record) {
    if (const std::optional<CUresult> result = run_memory_query(call)) return *result;
    if (const std::optional<CUresult> result = run_capture_call(call)) return *result;
    if (const std::optional<CUresult> result = run_code_query(call)) return *result;
    return forward_making_room(call);
  }
  const Operation& operation = call.record->operation;
  if (const auto* launch = std::get_if<Launch>(&operation)) return run_launch(call, *launch);
  if (const auto* copy = std::get_if<Copy>(&operation)) return run_copy(call, *copy);
  if (const auto* memset = std::get_if<Memset>(&operation)) return run_memset(call, *memset);
  if (const auto* allocate = std::get_if<Allocate>(&operation)) return run_allocate(call, *allocate);
  if (const auto* free = std::get_if<Free>(&operation)) return run_free(call, *free);
  if (std::holds_alternative<GraphLaunch>(operation)) return run_graph_launch(call);
  if (std::holds_alternative<Wait>(operation)) return run_wait(call);
  if (std::holds_alternative<Reset>(operation)) {
    auto* const context = reinterpret_cast<CUcontext>(this_thread.context);
    forget_graphs_of(context);
    CheckedContext::close(context);
  }
  return call.forward();
}

}  // namespace

CUresult run_checked(DriverCall& call) {
  if (call.kernel != nullptr && call.kernel->checked != nullptr) {
    // So late, it runs before the runtime's and the driver's own handlers.
    [[maybe_unused]] static const int registered = std::atexit(await_kernels);
  }
  const CUresult result = run_operation(call);
  if (const auto context = is_sticky(result) ? CheckedContext::current() : nullptr) context->note_fault();
  return result;
}

}  // namespace cuvet::gpu
