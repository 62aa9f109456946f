#include "interposer/gpu/captures.h"

#include <mutex>

#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

struct Captures {
  std::shared_mutex beginning;
  std::atomic<int> under_way = 0;  // too high if a stream was destroyed in one
};
std::atomic<bool> any_began;

CUresult begin(const DriverCall& call) {
  auto& captures = immortal<Captures>();
  {
    const std::unique_lock lock(captures.beginning);
    any_began = true;
    ++captures.under_way;
  }
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS) --captures.under_way;
  return result;
}

CUresult end(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
      result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED) {
    --immortal<Captures>().under_way;
  }
  return result;
}

}  // namespace

bool any_capture_began() { return any_began.load(std::memory_order_relaxed); }

std::optional<CUresult> run_capture_call(const DriverCall& call) {
  if (call.hook.name.starts_with("cuStreamBeginCapture")) return begin(call);
  if (call.hook.name == "cuStreamEndCapture") return end(call);
  return std::nullopt;
}

std::shared_lock<std::shared_mutex> exclude_captures() {
  auto& captures = immortal<Captures>();
  std::shared_lock lock(captures.beginning);
  if (captures.under_way != 0) lock.unlock();
  return lock;
}

BesideCaptures::BesideCaptures() : active_(any_capture_began()) {
  if (active_) CUVET_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_);
}

BesideCaptures::~BesideCaptures() {
  if (active_) CUVET_DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_);
}

CUVET_HOOK_TWINS(cuStreamBeginCapture_v2, _ptsz, pass_through)
CUVET_HOOK_SINCE(cuStreamBeginCapture, 10000, pass_through)
CUVET_HOOK_SINCE(cuStreamBeginCapture_ptsz, 10000, pass_through)
CUVET_HOOK_SINCE(cuStreamBeginCaptureToGraph, 12030, pass_through)
CUVET_HOOK_SINCE(cuStreamBeginCaptureToGraph_ptsz, 12030, pass_through)
CUVET_HOOK_TWINS(cuStreamEndCapture, _ptsz, pass_through)

}  // namespace cuvet::gpu
