#pragma once

// Turns the host's bad accesses into events. The functions that take a Fault run inside the signal handler.

#include <ucontext.h>

#include <csignal>
#include <string_view>

#include "interposer/events.h"

namespace cuvet {

struct Fault {
  const siginfo_t* info = nullptr;
  const ucontext_t* context = nullptr;
  bool program_handles_it = false;
};

// Cheap, since garbage collectors and write barriers fault all the time.
bool is_worth_recording(const Fault& fault);

// True if the fault was of our own making, and its cause has been removed.
bool record_fault(const Fault& fault);

// For a C library function that failed with EFAULT. If the buffer is device memory, that is a fault inside a call of
// that name.
void record_refused_buffer(std::string_view function, const void* buffer, Access access, const void* return_address);

}  // namespace cuvet
