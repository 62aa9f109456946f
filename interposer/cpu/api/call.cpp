#include "interposer/cpu/api/call.h"

#include <cerrno>

namespace cuvet::cpu {
namespace {

std::shared_ptr<Stream> stream_with_id(StreamId id) {
  auto stream = Device::instance().streams.find(id);
  require(stream != nullptr, cudaErrorInvalidResourceHandle);
  return stream;
}

}  // namespace

cudaError_t Call::run(void (*handler)(Call&, void*), void* arguments) noexcept {
  const int saved_errno = errno;
  try {
    Device::start();
    handler(*this, arguments);
  } catch (const Failure& failure) {
    result_ = failure.code;
    if (result_ != cudaErrorNotReady) last_error() = result_;
  } catch (const std::exception& error) {
    refuse(std::string(api_) + " (" + error.what() + ")", "allow it more memory and threads, or use a GPU");
  }
  if (!entered_) enter({});
  cuvet_recorder()->leave(open_, result_);
  errno = saved_errno;
  return result_;
}

void Call::enter(CallRecord record) {
  entered_ = true;
  stream_ = record.stream;
  cuvet_recorder()->enter(open_, api_, std::move(record), return_address_);
}

Device& Call::begin(CallRecord record) {
  Streams& streams = Device::instance().streams;
  if (const auto stream = record.asynchronous ? streams.find(record.stream) : nullptr) {
    record.captured = record.captured || streams.is_capturing(*stream);
  }
  enter(std::move(record));
  return device();
}

Device& Call::begin_blocking(Operation operation) {
  return begin(describe::blocking(std::move(operation), per_thread_));
}

Device& Call::begin_queued(Operation operation, cudaStream_t stream) {
  return begin(describe::queued(std::move(operation), stream, per_thread_));
}

Device& Call::device() const {
  require(!Queue::is_running_task(), cudaErrorNotPermitted);
  Device& device = Device::instance();
  if (const cudaError_t error = device.sticky_error(); error != cudaSuccess) fail(error);
  return device;
}

std::shared_ptr<Stream> Call::stream() const { return stream_with_id(stream_); }

std::shared_ptr<Stream> Call::stream(cudaStream_t handle) const {
  return stream_with_id(describe::stream_id(handle, per_thread_));
}

void Call::submit(Work work) const { Device::instance().streams.submit(*stream(), std::move(work), open_.entered.id); }

cudaError_t& Call::last_error() {
  static thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace cuvet::cpu
