#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// With -G even atomicAdd and operator[] are calls, across which an address loses its origin. This copies short
// functions that have no branch, call or frame into their callers.
void inline_wrappers(Module& module);

}  // namespace cuvet::ptx
