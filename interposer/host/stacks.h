#pragma once

// Interned call stacks. Capturing one takes no lock and publishes nothing, so malloc can do it before CUDA starts.

#include <span>

#include "interposer/memory/stack_memo.h"

namespace cuvet {

constexpr std::size_t kDeepestStack = 64;

// The calling thread's stack, from the frame that `return_address` is in.
CallSite capture_stack(Address return_address);
// The same for a CUDA call. It is quick for a stack that keeps coming back, but may allocate.
CallSite capture_stack_of_call(Address return_address);
// From inside a CUPTI callback: the stack from the caller of the CUDA function.
CallSite capture_stack_of_traced_call(bool runtime_call);

StackId intern_stack(std::span<const Address> frames, bool faulted);

// These publish what the value names, if that has not been done.
StackId announced(StackId stack);
Pointer announced(const Pointer& pointer);

// In a Python process: an announced stack like this one, but with the script's line. That is slow to get, so only the
// first few calls from a stack, for each `subject`, have one.
StackId with_python_line(StackId stack, std::uint32_t subject);

// True for the first few calls from a stack of the user's own. The stack must have been announced.
bool deserves_snapshot(StackId stack);

}  // namespace cuvet
