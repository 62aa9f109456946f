#pragma once

#include "ptx/summary/summary.h"

namespace cuvet::ptx {

// One pointer that an address can be derived from.
struct PointerCase {
  ExpressionId root = kNone;       // an Argument, a Load, a variable's address, or whatever could not be traced further
  ExpressionId condition = kNone;  // under which it is this one
  Displacement place;
};

// Null has no case.
std::vector<PointerCase> pointer_cases(Expressions& expressions, ExpressionId address);

}  // namespace cuvet::ptx
