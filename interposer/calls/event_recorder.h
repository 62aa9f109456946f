#pragma once

#include <atomic>

#include "interposer/calls/recorder.h"
#include "interposer/host/stacks.h"

namespace cuvet {

// Turns call records into events, and keeps the address map in step with them.
class EventRecorder final : public Recorder {
 public:
  EventRecorder();

  const Policy& policy() const override;
  void enter(OpenCall& call, std::string_view api, CallRecord record, const void* return_address) override;
  void leave(OpenCall& call, int result) override;
  ModuleId add_module(ModuleSeen module) override;
  KernelId add_kernel(KernelSeen kernel) override;
  AllocationId add_symbol(std::string_view name, Address address, std::uint64_t size, bool managed) override;
  void add_device_heap(Address address, std::uint64_t size) override;
  Pointer resolve(Address address) override;
  bool is_library(Address address) override;
  void publish(const Event& event) override;

  // For an adapter that has captured the stack already.
  void enter(OpenCall& call, std::string_view api, CallRecord&& record, CallSite site);
  // Whether the call is published even if it succeeds.
  bool always_publishes(const Operation& operation) const;
  void publish_entry(OpenCall& call);
  CallId next_call_id() { return last_call_.fetch_add(1, std::memory_order_relaxed) + 1; }

 private:
  bool needs_duration(const CallEntered& call);

  std::atomic<ModuleId> last_module_ = 0;
  std::atomic<KernelId> last_kernel_ = 0;
  std::atomic<CallId> last_call_ = 0;
  std::atomic<std::size_t> timed_transfers_ = 0;
};

std::uint64_t monotonic_ns();

}  // namespace cuvet
