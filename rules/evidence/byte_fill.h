#pragma once

// Memory that a memset filled with one byte, and what kernels take it for.

#include <string>

#include "rules/evidence/naming.h"

namespace cuvet::rules {

// The smallest part of an element, with what is known of it.
struct Scalar {
  std::uint64_t size = 0;
  Type::Kind kind = Type::Kind::Other;
  std::string name;  // of the type
};
Scalar scalar_in(const Element& element, std::uint64_t offset);

// The low byte of `value`, `size` times over.
std::uint64_t repeated(std::int32_t value, std::uint64_t size);
// The number that those bytes make.
std::string value_as(std::int32_t value, const Scalar& scalar);

struct ByteFill {
  Place place;
  Pointer start;  // with `bytes`: where the values are now
  std::uint64_t bytes = 0;
  std::int32_t value = 0;
  Scalar declared;
  std::uint64_t bytes_set = bytes;
  bool tested = false;  // a kernel has compared the values with zero

  bool overlaps(std::uint64_t begin, std::uint64_t end) const {
    return start.offset() < end && begin < start.offset() + bytes;
  }
  bool lies_within(std::uint64_t begin, std::uint64_t end) const {
    return begin <= start.offset() && end >= start.offset() + bytes;
  }
};

// What one launch does with the bytes of a fill.
struct Treatment {
  const KernelAccess* as_number = nullptr;
  Scalar scalar;
  bool as_bytes = false, read = false, moved = false, overwritten = false;
};
Treatment treatment_of(Run& run, const ByteFill& fill, const LaunchRecord& record);

}  // namespace cuvet::rules
