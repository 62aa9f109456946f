#pragma once

// What CUPTI, the driver hooks and the CPU device report to. It is an abstract class because the CPU device is a
// library of its own, with its own C++ runtime: no exception may cross it. All members are thread-safe.

#include <span>
#include <string_view>

#include "interposer/events.h"

namespace cuvet {

// One CUDA call. In `operation` an adapter fills only the `address` of each Pointer; see describe.h.
struct CallRecord {
  Operation operation;
  StreamId stream = kLegacyStream;
  bool asynchronous = false;
  bool captured = false;
};

// A call in progress. It lives on the adapter's stack.
struct OpenCall {
  CallEntered entered;
  Address return_address = 0;
  bool published = false;
  OpenCall* outer = nullptr;
};

class Recorder {
 public:
  virtual const Policy& policy() const = 0;

  // `return_address` is where the CUDA function returns to. For a Launch, fill in `kernel` and `arguments`.
  virtual void enter(OpenCall& call, std::string_view api, CallRecord record, const void* return_address) = 0;
  // Call it on the same thread, once the call has stored its outputs.
  virtual void leave(OpenCall& call, int result) = 0;

  // These three assign the id. A KernelSeen that has one already is sent again.
  virtual ModuleId add_module(ModuleSeen module) = 0;
  virtual KernelId add_kernel(KernelSeen kernel) = 0;
  virtual AllocationId add_symbol(std::string_view name, Address address, std::uint64_t size, bool managed) = 0;
  virtual void add_device_heap(Address address, std::uint64_t size) = 0;

  virtual Pointer resolve(Address address) = 0;
  // Whether the address is in a vendor's library or a Python package.
  virtual bool is_library(Address address) = 0;
  virtual void publish(const Event& event) = 0;

 protected:
  ~Recorder() = default;
};

// Connects to the cuvet process on first use; so a program that never starts CUDA should never cause a call.
extern "C" __attribute__((visibility("default"))) Recorder* cuvet_recorder();

}  // namespace cuvet
