// What an instruction that touches neither memory nor control flow computes, and what that says about its sources.
#pragma once

#include <span>

#include "ptx/summary/expressions.h"

namespace cuvet::ptx {

// A predicate has 1, and whatever is wider than 64 counts as 64.
uint8_t bits_of(Type type);

// The type that operands[index] is read as.
Type source_type(const Instruction& instruction, size_t index);

// `sources` are the operands after the destination. kNone for a result that is not followed.
ExpressionId compute(Expressions& e, const Instruction& instruction, std::span<const ExpressionId> sources);

// The set of Use that the instruction makes of its sources.
uint8_t uses_by(const Expressions& e, const Instruction& instruction, std::span<const ExpressionId> sources);

}  // namespace cuvet::ptx
