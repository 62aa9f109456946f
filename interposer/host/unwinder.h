#pragma once

// libunwind, loaded privately: linked in, it would take over the program's C++ exceptions.

#include <ucontext.h>

#include <span>

#include "interposer/events.h"

namespace cuvet {

// Until it has succeeded, the others find no frames.
bool load_unwinder();

// Fast. Returns the filled part of `frames`.
std::span<Address> return_addresses(std::span<Address> frames);

// Slow. Up to `limit` frames with their registers, from the one that `first_pc` is in.
std::vector<FrameState> frames_from(Address first_pc, std::size_t limit);
std::vector<FrameState> frames_of_signal(const ucontext_t& context, std::size_t limit);

}  // namespace cuvet
