#pragma once

// This process's tie to the cuvet process.

#include "interposer/channel/ring.h"

namespace cuvet {

// Its socket is empty if the library was loaded by something other than cuvet.
const Policy& session_policy();

// Hands a ring to the cuvet process, the first time that it is called. A process that never starts CUDA never calls it.
void connect_session();

// For a process that uses CUDA without a ring.
void report_unchecked_process();
// For a call that failed there. Only one that asks for work counts: forked workers query and free without harm.
void report_failure_without_ring(std::string_view api);

// Null before that, if it failed, and in a child forked after it: such a child cannot use CUDA.
inline constinit std::atomic<RingWriter*> event_ring = nullptr;

inline bool session_connected() { return event_ring.load(std::memory_order_acquire) != nullptr; }

template <typename T>
void publish_event(const T& event) {
  if (RingWriter* ring = event_ring.load(std::memory_order_acquire)) ring->publish(event);
}

}  // namespace cuvet
