#pragma once

#include <array>

#include "interposer/cpu/device/device_heap.h"
#include "interposer/cpu/device/images.h"
#include "interposer/cpu/device/modules.h"
#include "interposer/cpu/device/streams.h"

namespace cuvet::cpu {

// The one device of a process. It is made by the first call that needs it, and never destroyed.
class Device final : private Services {
  Executor executor_{*this};  // first, because the others are made from it

 public:
  static void start();
  // Starts it. Fails in a forked child, which has none of its threads.
  static Device& instance();
  // Null before it has started, and in such a child.
  static Device* existing();

  Memory memory{executor_};
  DeviceHeap heap{memory};
  Modules modules{executor_, memory};
  Streams streams;
  Images images{memory};
  Handles<cudaEvent_t, StreamEvent> events{cudaErrorInvalidResourceHandle};
  Handles<cudaGraph_t, Graph> graphs{cudaErrorInvalidValue};
  Handles<cudaGraphExec_t, Graph> executable_graphs{cudaErrorInvalidValue};
  Handles<cudaMemPool_t, Pool> pools{cudaErrorInvalidValue};
  cudaMemPool_t default_pool = nullptr;
  std::atomic<cudaMemPool_t> current_pool = nullptr;
  std::atomic<unsigned> flags = 0;

  // Like Memory::allocate, but before it gives up it waits for the frees that streams have yet to reach.
  Address allocate(const Allocation& request);

  std::size_t limit(cudaLimit which) const;
  void set_limit(cudaLimit which, std::size_t value);

  // These two are where the host learns what queued work did: its output, and its fault, with which they fail.
  void wait(const std::vector<Marker>& markers);
  void query(const std::vector<Marker>& markers);
  // Once the host has learnt of a fault, every call fails with it until a reset.
  cudaError_t sticky_error() const { return sticky_error_; }

  void reset();
  std::uint64_t warp_instructions() const { return warp_instructions_; }

 private:
  Device();
  void set_defaults();
  std::function<void()> make_task(Work work, CallId call, StreamId stream);
  void prepare_checks(KernelWork& work);
  void perform(const Work& work, CallId call, StreamId stream);
  void run_kernel(const KernelWork& work, CallId call, StreamId stream);
  void collect();
  void deliver_output();
  void finish_at_exit();
  void publish_unseen_fault() const;

  DeviceAddress allocate_variable(std::string_view name, VariableSpace space, std::size_t size,
                                  std::size_t alignment) override;
  DeviceAddress heap_allocate(std::size_t size) override { return heap.allocate(size); }
  bool heap_free(DeviceAddress address) override { return heap.free(address); }
  void print(std::string_view text) override;
  void print_error(std::string_view text) override;
  const Texture* texture(std::uint64_t handle) override;
  const Surface* surface(std::uint64_t handle) override;

  std::array<std::atomic<std::size_t>, cudaLimitPersistingL2CacheSize + 1> limits_{};
  std::atomic<cudaError_t> fault_ = cudaSuccess, sticky_error_ = cudaSuccess;
  std::atomic<std::uint64_t> warp_instructions_ = 0;
  std::mutex output_mutex_;
  std::string output_, error_output_;
};

}  // namespace cuvet::cpu
