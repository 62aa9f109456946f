#pragma once

#include "src/debuginfo/object.h"

namespace cuvet::debuginfo {

// Whether the slot at `offset` from the frame pointer, in the function around `pc`, is one that no pointer can reach.
bool is_private_slot(Object& object, Address pc, std::int64_t offset);

}  // namespace cuvet::debuginfo
