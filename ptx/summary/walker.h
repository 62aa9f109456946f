#pragma once

#include "ptx/summary/machine.h"

namespace cuvet::ptx {

// Takes the machine through every block of a kernel and of what it calls: once, with the paths merged where they meet.
Observations walk(Expressions& expressions, Definition kernel, const SummaryOptions& options);

}  // namespace cuvet::ptx
