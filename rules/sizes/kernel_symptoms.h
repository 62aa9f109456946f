#pragma once

// Traces what went wrong in a kernel back to a size.

#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

std::optional<SizeMistake> mistake_behind(Run& run, const BadAccess& overrun);
// An uninitialized read that starts where a copy or memset stopped.
std::optional<SizeMistake> mistake_behind_gap(Run& run, const BadAccess& read);

}  // namespace cuvet::rules
