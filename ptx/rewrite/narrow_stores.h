#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// Whether it may change less than two bytes of global memory at a time: by storing a byte, or a masked word, as for a
// bit-field.
bool has_narrow_stores(const Module& module);

}  // namespace cuvet::ptx
