#pragma once

#include <thread>
#include <unordered_set>

#include "interposer/cpu/device/graph.h"
#include "interposer/cpu/device/handles.h"
#include "interposer/cpu/device/queue.h"

namespace cuvet::cpu {

struct Stream;

struct Capture {
  unsigned long long id = 0;
  std::shared_ptr<Graph> graph;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  std::vector<std::shared_ptr<Stream>> streams;  // the first began it
  bool invalidated = false;
};

// How far a stream had come in a capture: the nodes that its next one depends on.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<Node*> frontier;
};

struct Stream : std::enable_shared_from_this<Stream> {
  explicit Stream(StreamId stream_id = 0) : id(stream_id) {}

  StreamId id;
  unsigned flags = cudaStreamDefault;
  int priority = 0;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  CapturePoint capturing;  // under the lock of Streams

  bool is_legacy() const { return id == kLegacyStream; }
  bool is_blocking() const { return (flags & cudaStreamNonBlocking) == 0; }
};

struct Recording {
  Marker marker;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // null if never recorded; set once `marker` is reached
};

struct StreamEvent {
  unsigned flags = cudaEventDefault;
  Recording recording;    // under the lock of Streams
  CapturePoint captured;  // likewise
};

// Puts work in order: within a stream, around the legacy stream, through events, or into a graph. Thread-safe.
class Streams {
 public:
  // Turns a kernel, copy, fill or host function into a task, as it is queued. It is called with the lock held.
  using TaskMaker = std::function<std::function<void()>(Work, CallId, StreamId)>;
  explicit Streams(TaskMaker make_task) : make_task_(std::move(make_task)) {}

  cudaStream_t create(unsigned flags, int priority);
  void destroy(cudaStream_t handle) { created_.remove(handle); }
  // Takes the ids of describe::stream_id. Null if there is no such stream.
  std::shared_ptr<Stream> find(StreamId id);
  void destroy_all() { created_.clear(); }

  void submit(Stream& stream, Work work, CallId call);
  // Unlike submitted RecordWork and WaitWork, in a capture these add edges and no nodes.
  void record(Stream& stream, const std::shared_ptr<StreamEvent>& event);
  void wait(Stream& stream, const std::shared_ptr<StreamEvent>& event);
  // Runs `task` once the markers are reached, and holds up no stream.
  void when_reached(std::vector<Marker> markers, std::function<void()> task);

  void finish_deferred_tasks() { housekeeping_->tail().wait(); }

  // What the host has to wait for. These fail where a capture forbids waiting.
  std::vector<Marker> pending(Stream& stream);
  std::vector<Marker> pending_on_device();
  Recording recording(const StreamEvent& event);
  // This one never fails.
  std::vector<Marker> all_pending();

  void begin_capture(Stream& stream, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph,
                     std::vector<Node*> after);
  std::shared_ptr<Graph> end_capture(Stream& stream);
  bool is_capturing(const Stream& stream);
  // What it points to stays valid until the next call on the stream.
  const CapturePoint& capture_point(const Stream& stream);
  void set_capture_frontier(Stream& stream, std::span<Node* const> nodes, bool replace);
  // For calls such as cudaMalloc, which a capture on this or another thread may forbid.
  void check_unsafe_call();
  static cudaStreamCaptureMode exchange_capture_mode(cudaStreamCaptureMode mode);

 private:
  std::vector<Marker> implicit_dependencies(const Stream& stream);
  void enqueue(Stream& stream, Work work, CallId call);
  Marker push(Stream& stream, std::function<void()> task, const Marker& also_after = {});
  void check_legacy_use(const Stream& stream);

  TaskMaker make_task_;
  Handles<cudaStream_t, Stream> created_{cudaErrorInvalidResourceHandle};
  std::shared_ptr<Stream> legacy_ = std::make_shared<Stream>(kLegacyStream);
  std::shared_ptr<Queue> housekeeping_ = std::make_shared<Queue>();

  std::mutex mutex_;
  std::unordered_set<std::shared_ptr<Stream>> busy_;  // every stream with unfinished work, even a destroyed one
  std::unordered_map<StreamId, std::shared_ptr<Stream>> per_thread_;
  std::vector<std::shared_ptr<Capture>> captures_;
  unsigned long long last_capture_id_ = 0;
};

}  // namespace cuvet::cpu
