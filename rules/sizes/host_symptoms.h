#pragma once

// Traces what went wrong in a call or in host code back to a size.

#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

std::optional<SizeMistake> mistake_behind(Run& run, const Call& call, const Side& overrun);
// A call is given a pointer that lies wholly past the end of a buffer.
std::optional<SizeMistake> mistake_behind_stray(Run& run, const Call& call, const Side& side);
// The host ran off the end of pinned or managed memory.
std::optional<SizeMistake> mistake_behind(Run& run, const HostFault& fault);

}  // namespace cuvet::rules
