#pragma once

#include "interposer/calls/recorder.h"

namespace cuvet {

struct ThreadState {
  unsigned inside_cuvet = 0;  // the hooks leave our own work alone
  bool handling_fault = false;
  OpenCall* call = nullptr;
  std::uint32_t id = 0;
  std::uint64_t context = 0;  // the CUDA context that the call in progress allocates in, or destroys
};

inline constinit thread_local ThreadState this_thread;

struct InsideCuvet {
  InsideCuvet() { ++this_thread.inside_cuvet; }
  InsideCuvet(const InsideCuvet&) = delete;
  ~InsideCuvet() { --this_thread.inside_cuvet; }
};

// Global state is never destroyed.
template <typename T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace cuvet
