#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

#include "interposer/events.h"
#include "interposer/memory/rounding.h"

namespace cuvet::cpu {

// Hands out parts of the ranges that it is given: the lowest of those that fit best. Not thread-safe.
class RangeAllocator {
 public:
  // Ranges are never joined across a multiple of `boundary`, unless that is 0.
  explicit RangeAllocator(std::size_t boundary = 0) : boundary_(boundary) {}

  std::optional<Address> take(std::size_t size);
  // Returns the size of the free range that this has become part of.
  std::size_t give(Address start, std::size_t size);
  // Withdraws the whole free range that begins at `start`, and returns its size.
  std::size_t withdraw(Address start);

 private:
  void insert(Address start, std::size_t size);
  bool joins_at(Address address) const { return boundary_ == 0 || address % boundary_ != 0; }

  std::size_t boundary_;
  std::map<Address, std::size_t> by_start_;
  std::set<std::pair<std::size_t, Address>> by_size_;
};

}  // namespace cuvet::cpu
