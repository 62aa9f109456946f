#pragma once

// The program's stream captures, which many calls of our own would spoil.

#include <cuda.h>

#include <optional>
#include <shared_mutex>

#include "interposer/gpu/driver_call.h"

namespace cuvet::gpu {

bool any_capture_began();

// Nothing unless the call begins or ends a capture.
std::optional<CUresult> run_capture_call(const DriverCall& call);

// Keeps a capture from beginning. It owns no lock if one is under way.
std::shared_lock<std::shared_mutex> exclude_captures();

// Lets this thread make calls that a capture, in any thread, would otherwise forbid and be spoiled by.
class BesideCaptures {
 public:
  BesideCaptures();
  BesideCaptures(const BesideCaptures&) = delete;
  ~BesideCaptures();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool active_;
};

}  // namespace cuvet::gpu
