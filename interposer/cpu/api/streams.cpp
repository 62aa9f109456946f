// Streams, events and callbacks.

#include <algorithm>

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

using Callback = void (*)(cudaStream_t, cudaError_t, void*);

void create_with_priority(Call& call, cudaStream_t* out, unsigned flags, int priority) {
  require(flags <= cudaStreamNonBlocking);
  required(out) = call.device().streams.create(flags, std::clamp(priority, kHighestStreamPriority, 0));
}

void create_with_flags(Call& call, cudaStream_t* out, unsigned flags) { create_with_priority(call, out, flags, 0); }

void create(Call& call, cudaStream_t* out) { create_with_flags(call, out, cudaStreamDefault); }

void destroy(Call& call, cudaStream_t stream) { call.device().streams.destroy(stream); }

void get_flags(Call& call, cudaStream_t stream, unsigned* out) { required(out) = call.stream(stream)->flags; }

void get_priority(Call& call, cudaStream_t stream, int* out) { required(out) = call.stream(stream)->priority; }

void get_id(Call& call, cudaStream_t stream, unsigned long long* out) { required(out) = call.stream(stream)->id; }

void get_device(Call& call, cudaStream_t stream, int* out) {
  call.stream(stream);
  required(out) = 0;
}

void observe(Device& device, const std::vector<Marker>& markers, bool query) {
  device.streams.check_unsafe_call();
  query ? device.query(markers) : device.wait(markers);
}

template <bool kQuery>
void wait_for_stream(Call& call, cudaStream_t handle) {
  Device& device = call.begin({describe::wait_stream(kQuery), describe::stream_id(handle, call.per_thread())});
  observe(device, device.streams.pending(*call.stream()), kQuery);
}

void add_callback(Call& call, cudaStream_t stream, Callback callback, void* data, unsigned flags) {
  Device& device = call.begin_queued(StreamSignalsHost{}, stream);
  require(callback != nullptr && flags == 0);
  device.streams.pending(*call.stream());  // fails in a capture, which cannot hold a callback
  call.submit(HostWork{[=](cudaError_t status) { callback(stream, status, data); }});
}

void launch_host_function(Call& call, cudaStream_t stream, cudaHostFn_t function, void* data) {
  call.begin_queued(StreamSignalsHost{}, stream);
  call.submit(HostWork::calling(function, data));
}

void create_event_with_flags(Call& call, cudaEvent_t* out, unsigned flags) {
  require((flags & ~(cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess)) == 0);
  required(out) = call.device().events.add(std::make_shared<StreamEvent>(StreamEvent{.flags = flags}));
}

void create_event(Call& call, cudaEvent_t* out) { create_event_with_flags(call, out, cudaEventDefault); }

void destroy_event(Call& call, cudaEvent_t event) { call.device().events.remove(event); }

void record_with_flags(Call& call, cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  Device& device = call.begin_queued(RecordEvent{address_of(event)}, stream);
  if (flags == cudaEventRecordExternal) return call.submit(RecordWork{device.events.get(event)});
  require(flags == cudaEventRecordDefault);
  device.streams.record(*call.stream(), device.events.get(event));
}

void record(Call& call, cudaEvent_t event, cudaStream_t stream) {
  record_with_flags(call, event, stream, cudaEventRecordDefault);
}

void stream_wait_event(Call& call, cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  Device& device = call.begin_queued(StreamWaitsForEvent{address_of(event)}, stream);
  if (flags == cudaEventWaitExternal) return call.submit(WaitWork{device.events.get(event)});
  require(flags == cudaEventWaitDefault);
  device.streams.wait(*call.stream(), device.events.get(event));
}

template <bool kQuery>
void wait_for_event(Call& call, cudaEvent_t event) {
  Device& device = call.begin_blocking(describe::wait_event(event, kQuery));
  observe(device, {device.streams.recording(*device.events.get(event)).marker}, kQuery);
}

void elapsed_time(Call& call, float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  Device& device = call.begin_blocking(describe::wait_event(end, true));
  const auto timed = [&](cudaEvent_t handle) {
    const auto event = device.events.get(handle);
    Recording recording = device.streams.recording(*event);
    require(recording.time && (event->flags & cudaEventDisableTiming) == 0, cudaErrorInvalidResourceHandle);
    return recording;
  };
  const Recording first = timed(start);
  const Recording last = timed(end);
  device.query({first.marker, last.marker});
  required(milliseconds) = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
}

}  // namespace

void add_stream_entries(Entries& entries) {
  entries.add<"cudaStreamCreate", create>();
  entries.add<"cudaStreamCreateWithFlags", create_with_flags>();
  entries.add<"cudaStreamCreateWithPriority", create_with_priority>();
  entries.add<"cudaStreamDestroy", destroy>();
  entries.add<"cudaStreamGetFlags", get_flags>();
  entries.add<"cudaStreamGetPriority", get_priority>();
  entries.add<"cudaStreamGetId", get_id>();
  entries.add<"cudaStreamGetDevice", get_device>();
  entries.add<"cudaStreamSetAttribute", accept_hint>();
  entries.add<"cudaStreamCopyAttributes", accept_hint>();
  entries.add<"cudaStreamSynchronize", wait_for_stream<false>>();
  entries.add<"cudaStreamQuery", wait_for_stream<true>>();
  entries.add<"cudaStreamWaitEvent", stream_wait_event>();
  entries.add<"cudaStreamAddCallback", add_callback>();
  entries.add<"cudaLaunchHostFunc", launch_host_function>();
  entries.add<"cudaEventCreate", create_event>();
  entries.add<"cudaEventCreateWithFlags", create_event_with_flags>();
  entries.add<"cudaEventDestroy", destroy_event>();
  entries.add<"cudaEventRecord", record>();
  entries.add<"cudaEventRecordWithFlags", record_with_flags>();
  entries.add<"cudaEventSynchronize", wait_for_event<false>>();
  entries.add<"cudaEventQuery", wait_for_event<true>>();
  entries.add<"cudaEventElapsedTime", elapsed_time>();
  entries.add<"cudaEventElapsedTime", elapsed_time>("cudaEventElapsedTime_v2");
}

}  // namespace cuvet::cpu
