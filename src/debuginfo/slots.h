#pragma once

// Whether a value that is stored in memory stays in sight.

#include "src/debuginfo/object.h"

namespace cuvet::debuginfo {

// Whether the slot at `offset` from the frame pointer, in the function around `pc`, is one that no pointer can reach.
bool is_private_slot(Object& object, Address pc, std::int64_t offset);

// Whether a global of its own lies at `address`, which the object's code only ever assigns to.
bool is_never_read(Object& object, Address address);
// Likewise, which only main and the functions that it calls by name read: no other thread, and nothing at exit.
bool is_read_only_under_main(Object& object, Address address);

}  // namespace cuvet::debuginfo
