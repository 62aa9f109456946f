#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// Throws Error for an instruction that lacks the operands which the rewriter counts on. The parser lets those pass.
void require_well_formed(const Module& module);

}  // namespace cuvet::ptx
