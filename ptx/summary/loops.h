// Turns what one walk through a loop's body found into formulas for every iteration.
#pragma once

#include <span>

#include "ptx/summary/expressions.h"

namespace cuvet::ptx {

// `carried` are the loop's Carried expressions, whose `next` is set. `repeats` holds where the body goes round again.
void close_loop(Expressions& expressions, uint32_t loop, std::span<const ExpressionId> carried, ExpressionId repeats);

// Replaces every Carried and Continues by its formula.
ExpressionId expand_loops(Expressions& expressions, ExpressionId root);

// Holds if `loop` was skipped, or if its Iteration is the one in which it ended. A value that is used after its loop
// means something only then.
ExpressionId is_last_iteration(Expressions& expressions, uint32_t loop);

}  // namespace cuvet::ptx
