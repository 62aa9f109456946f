#pragma once

#include "ptx/syntax/scopes.h"

namespace cuvet::ptx {

// Reads a function's body, from its { to its }. `scopes` already holds the parameters.
void parse_body(ParseState& state, Function& function, Scopes& scopes);

}  // namespace cuvet::ptx
