#pragma once

#include "interposer/calls/describe.h"
#include "interposer/cpu/device/device.h"

namespace cuvet::cpu {

// One call of the runtime API, from its entry to its result. This is the only place that reports calls.
class Call {
 public:
  Call(std::string_view api, bool per_thread, const void* return_address)
      : api_(api), per_thread_(per_thread), return_address_(return_address) {}

  // Runs the call's handler, which ends it early by throwing Failure.
  cudaError_t run(void (*handler)(Call&, void*), void* arguments) noexcept;

  // Publishes what the call asks for. One that never does is reported as Other.
  void enter(CallRecord record);
  // These three enter, and then return device().
  Device& begin(CallRecord record);
  Device& begin_blocking(Operation operation);
  Device& begin_queued(Operation operation, cudaStream_t stream);

  // Fails after a sticky error, and inside a stream callback.
  Device& device() const;
  // The stream that the call was entered with; or, with a handle, that one.
  std::shared_ptr<Stream> stream() const;
  std::shared_ptr<Stream> stream(cudaStream_t handle) const;
  // Queues work on stream().
  void submit(Work work) const;

  bool per_thread() const { return per_thread_; }
  static cudaError_t& last_error();
  // Returns `result` without making it the last error.
  void answer(cudaError_t result) { result_ = result; }

 private:
  std::string_view api_;
  bool per_thread_;
  const void* return_address_;
  OpenCall open_;
  bool entered_ = false;
  StreamId stream_ = kLegacyStream;
  cudaError_t result_ = cudaSuccess;
};

}  // namespace cuvet::cpu
