#include "interposer/gpu/kernel_trace.h"

#include <cstdlib>

#include "interposer/calls/event_recorder.h"
#include "interposer/gpu/cupti.h"
#include "interposer/gpu/kernels.h"
#include "interposer/gpu/library_operands.h"
#include "interposer/gpu/tracing.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

constexpr std::size_t kBufferSize = 512 << 10;

// Records come a buffer at a time, so this needs to hold only the launches of a few buffers.
struct Expected {
  std::atomic<std::uint32_t> correlation;
  std::atomic<KernelId> kernel;
  std::atomic<CallId> call;
  std::atomic<StreamId> stream;
};
std::array<Expected, 1 << 15> expected_launches;

std::atomic<bool> enabled;
// Either may lag: a graph launch is many kernels, and records wait for the slowest kernel in their buffer.
std::atomic<std::size_t> launched, traced;

// Later versions of the record only add fields at its end.
void publish_kernel(const CUpti_ActivityKernel9& record) {
  ++traced;
  const std::string name = record.name != nullptr ? ptx::without_twin_suffix(record.name) : "";
  if (name == kClearingKernel) return;
  KernelRan ran;
  const Expected& expected = expected_launches[record.correlationId % expected_launches.size()];
  if (expected.correlation.load(std::memory_order_acquire) == record.correlationId) {
    ran = {expected.call.load(std::memory_order_relaxed), expected.kernel.load(std::memory_order_relaxed),
           expected.stream.load(std::memory_order_relaxed)};
  }
  if (ran.kernel == 0) ran.kernel = kernel_named(name);
  if (record.start != 0 && record.end != 0) {
    ran.start_ns = record.start;
    ran.end_ns = record.end;
  }
  if (ran.call != 0 || ran.kernel != 0) publish_event(ran);
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = new std::uint8_t[kBufferSize];
  *size = kBufferSize;
  *most_records = 0;
}

void CUPTIAPI read_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t filled) {
  const InsideCuvet inside;
  static const auto next_record = CUVET_CUPTI(cuptiActivityGetNextRecord);
  for (CUpti_Activity* record = nullptr; next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      publish_kernel(*reinterpret_cast<CUpti_ActivityKernel9*>(record));
  }
  delete[] buffer;
}

void disable() {
  if (enabled.exchange(false)) CUVET_CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

// It does not wait for kernels: those that have not finished come without times.
void flush() { CUVET_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

}  // namespace

void start_kernel_trace() {
  CUVET_CUPTI(cuptiActivityRegisterTimestampCallback)(monotonic_ns);
  if (CUVET_CUPTI(cuptiActivityRegisterCallbacks)(lend_buffer, read_buffer) != CUPTI_SUCCESS ||
      CUVET_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS) {
    publish_event(Gap{"CUPTI cannot trace kernels on this machine, so the timeline has none"});
    return;
  }
  enabled = true;
  std::atexit([] {
    if (is_tracing() && session_connected()) flush();
  });
}

void stop_kernel_trace() {
  disable();
  flush();
}

bool is_tracing_kernels() { return enabled.load(std::memory_order_relaxed); }

void end_kernel_trace_for_conditional() { disable(); }

void bound_kernel_trace() {
  if (is_tracing_kernels() && (++launched > kTracedKernels || traced >= kTracedKernels)) disable();
}

void expect_kernels(std::uint32_t correlation, const CallEntered& call) {
  if (!is_tracing_kernels()) return;
  const auto* launch = std::get_if<Launch>(&call.operation);
  if (launch == nullptr && !std::holds_alternative<GraphLaunch>(call.operation)) return;
  Expected& expected = expected_launches[correlation % expected_launches.size()];
  expected.call.store(call.id, std::memory_order_relaxed);
  expected.kernel.store(launch != nullptr ? launch->kernel : 0, std::memory_order_relaxed);
  expected.stream.store(call.stream, std::memory_order_relaxed);
  expected.correlation.store(correlation, std::memory_order_release);
}

}  // namespace cuvet::gpu
