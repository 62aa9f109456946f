#pragma once

// Makes one recorded call of a runtime call, which CUPTI reports as the program wrote it, and the driver calls inside
// it, which know the kernel, the symbol's address and whether the stream is being captured.

#include "interposer/calls/recorder.h"
#include "interposer/gpu/driver_call.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {

struct RuntimeFunction {
  std::string_view name;
  bool per_thread = false;
  bool only_asks = false;  // it is called all the time, and matters only if it fails
  // Null if the driver calls inside it say all there is to say. It gets CUPTI's struct of the parameters.
  CallRecord (*describe)(const void*) = nullptr;
};

// From CUPTI's callbacks.
void runtime_call_entered(const RuntimeFunction& function, const void* parameters, std::uint32_t correlation);
void runtime_call_returned(const RuntimeFunction& function, int result);
void traced_driver_call_entered(std::uint32_t correlation);
void traced_driver_call_returned(std::string_view name, int result);

// From the hooks.
class OpenDriverCall {
 public:
  explicit OpenDriverCall(const DriverCall& call);
  OpenDriverCall(const OpenDriverCall&) = delete;
  ~OpenDriverCall();

  // Once the call is described.
  void enter();
  void leave(int result);

 private:
  const DriverCall& call_;
  std::optional<OpenCall> own_;  // outside any runtime call
};

bool is_in_driver_hook();
// An address in the code that made the call, or made the runtime call around it.
Address caller_of(const DriverCall& call);
// For work that is known only once its call has succeeded.
void record_finished(const DriverCall& call, CallRecord record);

// What this thread's call asks for, with its pointers resolved; null if that is of another kind.
template <typename Asked>
const Asked* recorded_operation() {
  return this_thread.call != nullptr ? std::get_if<Asked>(&this_thread.call->entered.operation) : nullptr;
}

void note_current_context();

}  // namespace cuvet::gpu
