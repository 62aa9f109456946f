#pragma once

#include <string>
#include <vector>

#include "src/debuginfo/call_stack.h"

namespace cuvet::debuginfo {

// The element type that the names of an allocation's frames give away, as they spell it. Empty if they do not.
std::string allocated_type_name(const std::vector<Frame>& frames);

}  // namespace cuvet::debuginfo
