#pragma once

// Turns SIGSEGV and SIGBUS into events. Both functions run inside the signal handler.

#include <ucontext.h>

#include <csignal>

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

}  // namespace cuvet
