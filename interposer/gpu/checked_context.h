#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>

#include "interposer/checks/device_checks.h"
#include "interposer/gpu/captures.h"

namespace cuvet::gpu {

constexpr std::chrono::seconds kLongestWaitToLoad(20);

// The kernel checks of one context.
class CheckedContext final : public checks::Device {
 public:
  // Null if the thread has no context.
  static std::shared_ptr<CheckedContext> current();
  // The context whose cudaMalloc block holds the address, and that block; or null.
  static std::pair<std::shared_ptr<CheckedContext>, checks::DeviceChecks::Block> owner_of(Address address);
  // Only that block; its base is 0 if there is none.
  static checks::DeviceChecks::Block block_at(Address address);
  static void for_each(const std::function<void(CheckedContext&)>& visit);
  // Before the driver destroys it.
  static void close(CUcontext handle);

  CheckedContext(CUcontext handle, std::uint64_t id);

  // Unlike a handle, it is not used again.
  std::uint64_t id() const { return id_; }
  checks::DeviceChecks& checks() { return checks_; }

  // Held from the question whether the device is idle until the loaded kernel has been launched.
  std::mutex& loading() { return loading_; }

  // The program has been told that a kernel faulted, and every later call is to fail.
  void note_fault() { has_faulted_ = true; }
  bool has_faulted() const { return has_faulted_; }
  // The error that cuMemAlloc would give because a stream is being captured.
  CUresult refusal_to_allocate();
  // As cuMemFree does before it frees, with the same errors.
  CUresult wait_as_free_does();
  // What became of the work so far: CUDA_ERROR_NOT_READY if it outlasts `patience`. Nothing if that cannot be asked.
  std::optional<CUresult> await_work(std::chrono::milliseconds patience);
  // Loading code waits for all work, which may in turn be waiting for the program. Nothing if that cannot be asked.
  std::optional<bool> is_idle_within(std::chrono::seconds patience);
  // Checked functions have larger frames, so recursion gets a multiple of the stack that the program asks for.
  void deepen_stack();
  void stack_was_set() {
    if (stack_factor_.exchange(1) != 1) deepen_stack();
  }
  std::size_t stack_factor() const { return stack_factor_; }
  // Forgets retired memory once `stream` has got this far.
  void forget_after(CUstream stream, std::uint64_t retired);
  void forget_reached();

  // Our own.
  CUstream stream();

  Address allocate(std::uint64_t bytes) override;
  void release(Address address) override;
  void* allocate_mapped(std::uint64_t bytes) override;
  void write(Address to, std::span<const std::byte> bytes) override;
  void fill(Address to, std::uint32_t word, std::uint64_t words) override;
  void finish() override;
  bool read(Address from, std::span<std::byte> bytes) override;

 private:
  class Entered;

  const CUcontext handle_;
  const std::uint64_t id_;
  std::once_flag stream_made_;
  CUstream stream_ = nullptr;
  std::mutex loading_;
  std::atomic<bool> has_faulted_ = false;
  std::atomic<std::size_t> stack_factor_ = 1;

  std::mutex retired_mutex_;
  std::deque<std::pair<CUevent, std::uint64_t>> retired_;
  std::vector<CUevent> spare_events_;
  std::atomic<bool> any_retired_ = false;

  checks::DeviceChecks checks_;
};

}  // namespace cuvet::gpu
