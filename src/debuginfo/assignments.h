#pragma once

#include <optional>

#include "src/debuginfo/call_stack.h"

namespace cuvet::debuginfo {

// An instruction that assigns to a part of a global, in a function on the stack or one that those call by name.
std::optional<CodeAddress> find_assignment(const CallStack& stack, const Range& global);
// A call in those functions whose first two arguments both point into the global.
std::optional<CodeAddress> find_copy_onto_itself(const CallStack& stack, const Range& global);

}  // namespace cuvet::debuginfo
