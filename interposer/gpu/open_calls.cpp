#include "interposer/gpu/open_calls.h"

#include "interposer/calls/describe.h"
#include "interposer/calls/event_recorder.h"
#include "interposer/gpu/callbacks.h"
#include "interposer/gpu/captures.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/kernel_trace.h"
#include "interposer/gpu/tracing.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

struct RuntimeCall {
  const RuntimeFunction* function = nullptr;
  CallSite site;
  std::uint32_t correlation = 0;
  std::optional<CallRecord> waiting;  // for what a driver call will add
  OpenCall open;
  bool is_open = false;
  bool described = false;  // the record is the runtime call's own, so the driver calls make none
  bool recorded = false;
};

// A pointer to memory that is never freed before the thread ends: thread-local destructors run before static ones,
// which may still call CUDA.
constinit thread_local RuntimeCall* runtime_call_slot = nullptr;
constinit thread_local unsigned runtime_depth = 0;
constinit thread_local const OpenDriverCall* open_driver_call = nullptr;

RuntimeCall& runtime_call() {
  static const pthread_key_t owner = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { delete std::exchange(runtime_call_slot, nullptr); });
    return key;
  }();
  if (runtime_call_slot == nullptr) pthread_setspecific(owner, runtime_call_slot = new RuntimeCall);
  return *runtime_call_slot;
}

EventRecorder& recorder() { return immortal<EventRecorder>(); }

// A thread that was in a call when CUPTI was given up never hears of its return.
RuntimeCall* current_runtime_call() { return runtime_depth != 0 && is_tracing() ? runtime_call_slot : nullptr; }

void open(RuntimeCall& call, CallRecord&& record) {
  recorder().enter(call.open, call.function->name, std::move(record), call.site);
  call.is_open = call.recorded = true;
  expect_kernels(call.correlation, call.open.entered);
}

void open_waiting(RuntimeCall& call) {
  open(call, std::move(*call.waiting));
  call.waiting.reset();
}

void close(RuntimeCall& call, int result) {
  if (std::exchange(call.is_open, false)) recorder().leave(call.open, result);
}

bool needs_driver_call(const CallRecord& record) {
  const auto* copy = std::get_if<Copy>(&record.operation);
  const auto is_3d_array = [](const Region& side, const Region& other) {
    return side.opaque && other.slice_pitch != 0;
  };
  return std::holds_alternative<Launch>(record.operation) || (record.asynchronous && any_capture_began()) ||
         (copy != nullptr && (copy->to.named || copy->from.named || is_3d_array(copy->to, copy->from) ||
                              is_3d_array(copy->from, copy->to)));
}

// False if the driver call is only one of the runtime's preparations.
bool complete(CallRecord& record, const CallRecord& from_driver) {
  if (record.operation.index() != from_driver.operation.index()) return false;
  record.captured = from_driver.captured;
  if (auto* launch = std::get_if<Launch>(&record.operation)) {
    *launch = std::get<Launch>(from_driver.operation);
  } else if (auto* copy = std::get_if<Copy>(&record.operation)) {
    // A 3D copy with an array counts its width in elements, whose size the runtime has now looked up.
    if (copy->to.opaque || copy->from.opaque) copy->extent.width = std::get<Copy>(from_driver.operation).extent.width;
    if (copy->to.named) copy->to.pointer = std::get<Copy>(from_driver.operation).to.pointer;
    if (copy->from.named) copy->from.pointer = std::get<Copy>(from_driver.operation).from.pointer;
  }
  return true;
}

void record_whole(std::string_view name, CallRecord&& record, CallSite site, int result) {
  OpenCall call;
  recorder().enter(call, name, std::move(record), site);
  recorder().leave(call, result);
}

}  // namespace

void runtime_call_entered(const RuntimeFunction& function, const void* parameters, std::uint32_t correlation) {
  if (open_driver_call != nullptr || ++runtime_depth != 1) return;
  const InsideCuvet inside;
  RuntimeCall& call = runtime_call();
  call.function = &function;
  call.correlation = correlation;
  call.recorded = false;
  call.described = function.describe != nullptr && !function.only_asks;
  call.site = function.only_asks ? CallSite{} : capture_stack_of_traced_call(true);
  if (!call.described) return;
  CallRecord record = function.describe(parameters);
  record.stream = describe::stream_id(reinterpret_cast<CUstream>(record.stream), function.per_thread);
  if (needs_driver_call(record)) {
    call.waiting = std::move(record);
  } else {
    open(call, std::move(record));
  }
}

void runtime_call_returned(const RuntimeFunction& function, int result) {
  if (open_driver_call != nullptr || runtime_depth == 0 || --runtime_depth != 0) return;
  const InsideCuvet inside;
  RuntimeCall& call = runtime_call();
  if (call.waiting) open_waiting(call);
  if (!call.is_open && (result != 0 || (!call.recorded && recorder().policy().publish_every_call))) {
    if (function.only_asks) call.site = capture_stack_of_traced_call(true);
    open(call, function.only_asks && function.describe != nullptr ? function.describe(nullptr) : CallRecord{});
  }
  close(call, result);
}

void traced_driver_call_entered(std::uint32_t correlation) {
  if (runtime_depth == 0 && this_thread.call != nullptr) expect_kernels(correlation, this_thread.call->entered);
}

void traced_driver_call_returned(std::string_view name, int result) {
  if (runtime_depth != 0 || open_driver_call != nullptr || this_thread.inside_cuvet != 0) return;
  if (result == 0 && !recorder().policy().publish_every_call) return;
  const InsideCuvet inside;
  record_whole(name, {}, capture_stack_of_traced_call(false), result);
}

OpenDriverCall::OpenDriverCall(const DriverCall& call) : call_(call) {
  open_driver_call = this;
  ++this_thread.inside_cuvet;
}

OpenDriverCall::~OpenDriverCall() {
  --this_thread.inside_cuvet;
  open_driver_call = nullptr;
}

void OpenDriverCall::enter() {
  RuntimeCall* const outer = current_runtime_call();
  if (outer == nullptr) {
    // The runtime too starts the driver and loads libraries outside its calls; nothing else that is hooked.
    if (call_.hook.name != "cuInit" && !call_.hook.name.starts_with("cuLibrary")) trace_driver_calls();
    recorder().enter(own_.emplace(), call_.hook.name, call_.record.value_or(CallRecord{}),
                     reinterpret_cast<const void*>(call_.return_address));
  } else if (!call_.record || outer->function->only_asks) {
    return;
  } else if (outer->waiting) {
    if (complete(*outer->waiting, *call_.record)) open_waiting(*outer);
  } else if (!outer->described && !outer->is_open) {
    open(*outer, CallRecord(*call_.record));
  }
}

void OpenDriverCall::leave(int result) {
  if (own_) {
    recorder().leave(*own_, result);
  } else if (RuntimeCall* outer = current_runtime_call(); outer != nullptr && !outer->described && result == 0) {
    // Now, while the runtime's own variables still hold the outputs. A failure waits for the runtime's code for it.
    close(*outer, 0);
  }
}

bool is_in_driver_hook() { return open_driver_call != nullptr; }

Address caller_of(const DriverCall& call) {
  const RuntimeCall* outer = current_runtime_call();
  return outer != nullptr && outer->site.return_address != 0 ? outer->site.return_address : call.return_address;
}

void record_finished(const DriverCall& call, CallRecord record) {
  note_current_context();
  record.stream = describe::stream_id(reinterpret_cast<CUstream>(record.stream), call.hook.per_thread);
  const RuntimeCall* outer = current_runtime_call();
  record_whole(outer != nullptr ? outer->function->name : call.hook.name, std::move(record),
               outer != nullptr ? outer->site : capture_stack_of_call(call.return_address), 0);
}

void note_current_context() {
  CUcontext context = nullptr;
  CUVET_DRIVER(cuCtxGetCurrent)(&context);
  this_thread.context = reinterpret_cast<std::uint64_t>(context);
}

}  // namespace cuvet::gpu
