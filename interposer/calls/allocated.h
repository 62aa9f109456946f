#pragma once

#include "interposer/events.h"

namespace cuvet {

// Whether the call is given the memory, and does not store its address.
inline bool is_in_place(const Allocate& allocate) {
  return allocate.family == Family::Registered || allocate.family == Family::Mapped;
}

struct Allocated {
  Address base = 0;
  std::uint64_t bytes = 0;
};

// Reads the outputs of a call that has just succeeded.
inline Allocated allocated_by(const Allocate& allocate) {
  const auto load = [](Address place) { return *reinterpret_cast<const std::uint64_t*>(place); };
  if (allocate.out.address == 0) return {};
  return {is_in_place(allocate) ? allocate.out.address : load(allocate.out.address),
          (allocate.pitch_out != 0 ? load(allocate.pitch_out) : allocate.bytes) * allocate.rows};
}

}  // namespace cuvet
