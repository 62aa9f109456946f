#include "interposer/gpu/checked_driver.h"

#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/checked_launch.h"
#include "interposer/gpu/checked_memory.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

CUresult run_graph(const DriverCall& call) {
  // A graph's kernels may be on any device.
  CheckedContext::for_each([](CheckedContext& context) {
    context.forget_reached();
    context.checks().prepare_launch(0);
  });
  return forward_making_room(call);
}

CUresult run_wait(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS) return result;
  CheckedContext::for_each([](CheckedContext& context) {
    context.forget_reached();
    context.checks().drain();
  });
  return result;
}

}  // namespace

CUresult run_checked(DriverCall& call) {
  if (!call.record) {
    if (const std::optional<CUresult> result = run_memory_query(call)) return *result;
    if (const std::optional<CUresult> result = run_code_query(call)) return *result;
    return forward_making_room(call);
  }
  const Operation& operation = call.record->operation;
  if (const auto* launch = std::get_if<Launch>(&operation)) return run_launch(call, *launch);
  if (const auto* copy = std::get_if<Copy>(&operation)) return run_copy(call, *copy);
  if (const auto* memset = std::get_if<Memset>(&operation)) return run_memset(call, *memset);
  if (const auto* allocate = std::get_if<Allocate>(&operation)) return run_allocate(call, *allocate);
  if (const auto* free = std::get_if<Free>(&operation)) return run_free(call, *free);
  if (std::holds_alternative<GraphLaunch>(operation)) return run_graph(call);
  if (std::holds_alternative<Wait>(operation)) return run_wait(call);
  if (std::holds_alternative<Reset>(operation)) CheckedContext::close(reinterpret_cast<CUcontext>(this_thread.context));
  return call.forward();
}

}  // namespace cuvet::gpu
