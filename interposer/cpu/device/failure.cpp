#include "interposer/cpu/device/failure.h"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <string>

#include "interposer/calls/recorder.h"

namespace cuvet::cpu {

void fail(cudaError_t code) { throw Failure{code}; }

void refuse(std::string_view what, std::string_view way_out) {
  constexpr int kCuvetFailed = 125;
  // Never unlocked, so that only the first of several threads is heard.
  static std::mutex once;
  once.lock();
  cuvet_recorder()->publish(Gap{"the CPU device cannot run " + std::string(what) + ": " + std::string(way_out), true});
  // Another thread may hold the stream for good.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  _exit(kCuvetFailed);
}

}  // namespace cuvet::cpu
