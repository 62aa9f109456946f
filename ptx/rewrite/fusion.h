#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// ptxas fuses a product with the one sum that uses it, and in `a * b - c * d` it takes the first. Checks around the
// loads make it choose otherwise, which changes the last bit of results. This writes its first choice out.
void fuse_products(Function& function);

}  // namespace cuvet::ptx
