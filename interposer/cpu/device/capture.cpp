// The members of Streams whose behaviour depends on a capture.

#include <algorithm>

#include "interposer/cpu/device/streams.h"

namespace cuvet::cpu {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

[[noreturn]] void invalidate(Capture& capture, cudaError_t code) {
  capture.invalidated = true;
  fail(code);
}

void add_to_frontier(std::vector<Node*>& frontier, std::span<Node* const> nodes) {
  for (Node* node : nodes) {
    if (std::find(frontier.begin(), frontier.end(), node) == frontier.end()) frontier.push_back(node);
  }
}

bool is_active(const CapturePoint& point) { return point.capture && !point.capture->streams.empty(); }

// Whether the stream that began the capture has waited for all that the others added.
bool is_joined(const Capture& capture) {
  std::vector<Node*> open = capture.streams[0]->capturing.frontier;
  std::unordered_set<const Node*> joined;
  while (!open.empty()) {
    const Node* node = open.back();
    open.pop_back();
    if (joined.insert(node).second) open.insert(open.end(), node->dependencies.begin(), node->dependencies.end());
  }
  return std::all_of(capture.streams.begin(), capture.streams.end(), [&](const auto& stream) {
    const std::vector<Node*>& last = stream->capturing.frontier;
    return std::all_of(last.begin(), last.end(), [&](const Node* node) { return joined.contains(node); });
  });
}

}  // namespace

void Streams::check_legacy_use(const Stream& stream) {
  if (!stream.is_legacy()) return;
  for (const auto& capture : captures_) {
    for (const auto& member : capture->streams) {
      if (member->is_blocking()) invalidate(*capture, cudaErrorStreamCaptureImplicit);
    }
  }
}

void Streams::check_unsafe_call() {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return;
  const std::lock_guard lock(mutex_);
  for (const auto& capture : captures_) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != cudaStreamCaptureModeRelaxed
                             : capture->mode == cudaStreamCaptureModeGlobal && thread_mode == capture->mode;
    if (forbids) invalidate(*capture, cudaErrorStreamCaptureUnsupported);
  }
}

cudaStreamCaptureMode Streams::exchange_capture_mode(cudaStreamCaptureMode mode) {
  return std::exchange(thread_mode, mode);
}

void Streams::record(Stream& stream, const std::shared_ptr<StreamEvent>& event) {
  const std::lock_guard lock(mutex_);
  check_legacy_use(stream);
  if (!stream.capturing.capture) return enqueue(stream, RecordWork{event}, 0);
  require(!stream.capturing.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  event->captured = stream.capturing;
}

void Streams::wait(Stream& stream, const std::shared_ptr<StreamEvent>& event) {
  const std::lock_guard lock(mutex_);
  check_legacy_use(stream);
  std::shared_ptr<Capture>& own = stream.capturing.capture;
  if (!is_active(event->captured)) {
    if (!own) return enqueue(stream, WaitWork{event}, 0);
    if (event->recording.time) invalidate(*own, cudaErrorStreamCaptureIsolation);
    return;
  }
  const std::shared_ptr<Capture>& theirs = event->captured.capture;
  if (stream.is_legacy()) invalidate(*theirs, cudaErrorStreamCaptureImplicit);
  if (own && own != theirs) invalidate(*own, cudaErrorStreamCaptureMerge);
  if (!own) theirs->streams.push_back(stream.shared_from_this());
  own = theirs;
  add_to_frontier(stream.capturing.frontier, event->captured.frontier);
}

std::vector<Marker> Streams::pending(Stream& stream) {
  const std::lock_guard lock(mutex_);
  check_legacy_use(stream);
  if (stream.capturing.capture) invalidate(*stream.capturing.capture, cudaErrorStreamCaptureUnsupported);
  std::vector<Marker> markers = stream.is_legacy() ? implicit_dependencies(stream) : std::vector<Marker>();
  markers.push_back(stream.queue->tail());
  return markers;
}

std::vector<Marker> Streams::pending_on_device() {
  if (const std::lock_guard lock(mutex_); !captures_.empty()) {
    invalidate(*captures_[0], cudaErrorStreamCaptureUnsupported);
  }
  return all_pending();
}

Recording Streams::recording(const StreamEvent& event) {
  const std::lock_guard lock(mutex_);
  if (is_active(event.captured)) invalidate(*event.captured.capture, cudaErrorCapturedEvent);
  return event.recording;
}

void Streams::begin_capture(Stream& stream, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph,
                            std::vector<Node*> after) {
  const std::lock_guard lock(mutex_);
  require(!stream.is_legacy(), cudaErrorStreamCaptureUnsupported);
  require(!stream.capturing.capture, cudaErrorIllegalState);
  Capture capture{++last_capture_id_, std::move(graph), mode, std::this_thread::get_id(), {stream.shared_from_this()}};
  stream.capturing = {captures_.emplace_back(std::make_shared<Capture>(std::move(capture))), std::move(after)};
}

std::shared_ptr<Graph> Streams::end_capture(Stream& stream) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Capture> capture = stream.capturing.capture;
  require(capture != nullptr, cudaErrorIllegalState);
  if (capture->streams[0].get() != &stream) invalidate(*capture, cudaErrorStreamCaptureUnmatched);
  require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);
  const bool joined = is_joined(*capture);
  for (const auto& member : std::exchange(capture->streams, {})) member->capturing = {};
  std::erase(captures_, capture);
  require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
  require(joined, cudaErrorStreamCaptureUnjoined);
  return std::move(capture->graph);
}

bool Streams::is_capturing(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  return stream.capturing.capture != nullptr;
}

const CapturePoint& Streams::capture_point(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  for (const auto& capture : captures_) {
    require(!stream.is_legacy() || !capture->streams[0]->is_blocking(), cudaErrorStreamCaptureImplicit);
  }
  return stream.capturing;
}

void Streams::set_capture_frontier(Stream& stream, std::span<Node* const> nodes, bool replace) {
  const std::lock_guard lock(mutex_);
  require(stream.capturing.capture != nullptr, cudaErrorIllegalState);
  // `nodes` may be the frontier itself, as cudaStreamGetCaptureInfo lent it.
  std::vector<Node*> frontier = replace ? std::vector<Node*>() : stream.capturing.frontier;
  add_to_frontier(frontier, nodes);
  stream.capturing.frontier = std::move(frontier);
}

}  // namespace cuvet::cpu
