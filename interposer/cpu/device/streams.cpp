#include "interposer/cpu/device/streams.h"

#include "interposer/calls/describe.h"

namespace cuvet::cpu {
namespace {

// As on a GPU, a host that is this far ahead waits, so memory stays flat.
constexpr std::uint64_t kQueueDepth = 4096;

}  // namespace

cudaStream_t Streams::create(unsigned flags, int priority) {
  const auto stream = std::make_shared<Stream>();
  stream->flags = flags;
  stream->priority = priority;
  stream->id = reinterpret_cast<StreamId>(stream.get());
  return created_.add(stream);
}

std::shared_ptr<Stream> Streams::find(StreamId id) {
  if (id == kLegacyStream) return legacy_;
  if (id != describe::stream_id(cudaStreamPerThread, true)) return created_.find(reinterpret_cast<const void*>(id));
  const std::lock_guard lock(mutex_);
  if (const auto own = per_thread_.find(id); own != per_thread_.end()) return own->second;
  // One that is neither busy nor capturing is as good as new, so those of threads that have ended do not pile up.
  std::erase_if(per_thread_, [](const auto& entry) { return entry.second.use_count() == 1; });
  return per_thread_[id] = std::make_shared<Stream>(id);
}

void Streams::submit(Stream& stream, Work work, CallId call) {
  {
    const std::lock_guard lock(mutex_);
    check_legacy_use(stream);
    if (CapturePoint& point = stream.capturing; point.capture) {
      require(!point.capture->invalidated, cudaErrorStreamCaptureInvalidated);
      point.frontier = {point.capture->graph->add(std::move(work), point.frontier)};
      return;
    }
    enqueue(stream, std::move(work), call);
  }
  const Marker tail = stream.queue->tail();
  if (tail.position > kQueueDepth) Marker{tail.queue, tail.position - kQueueDepth}.wait();
}

void Streams::enqueue(Stream& stream, Work work, CallId call) {
  if (const auto* child = std::get_if<GraphWork>(&work)) {
    for (const Node* node : child->graph->in_running_order()) {
      if (node->enabled) enqueue(stream, node->work, call);
    }
  } else if (const auto* record = std::get_if<RecordWork>(&work)) {
    const auto time = std::make_shared<std::chrono::steady_clock::time_point>();
    record->event->recording = {push(stream, [time] { *time = std::chrono::steady_clock::now(); }), time};
    record->event->captured = {};
  } else if (const auto* wait = std::get_if<WaitWork>(&work)) {
    push(
        stream, [] {}, wait->event->recording.marker);
  } else {
    push(stream, make_task_(std::move(work), call, stream.id));
  }
}

Marker Streams::push(Stream& stream, std::function<void()> task, const Marker& also_after) {
  std::vector<Marker> after = implicit_dependencies(stream);
  if (!also_after.reached()) after.push_back(also_after);
  busy_.insert(stream.shared_from_this());
  return stream.queue->push(std::move(after), std::move(task));
}

// The legacy stream and the blocking streams wait for each other.
std::vector<Marker> Streams::implicit_dependencies(const Stream& stream) {
  std::erase_if(busy_, [](const auto& other) { return other->queue->tail().reached(); });
  std::vector<Marker> markers;
  for (const auto& other : busy_) {
    if (other->is_legacy() != stream.is_legacy() && other->is_blocking() && stream.is_blocking()) {
      markers.push_back(other->queue->tail());
    }
  }
  return markers;
}

void Streams::when_reached(std::vector<Marker> markers, std::function<void()> task) {
  housekeeping_->push(std::move(markers), std::move(task));
}

std::vector<Marker> Streams::all_pending() {
  const std::lock_guard lock(mutex_);
  std::vector<Marker> markers{housekeeping_->tail()};
  for (const auto& stream : busy_) markers.push_back(stream->queue->tail());
  return markers;
}

}  // namespace cuvet::cpu
