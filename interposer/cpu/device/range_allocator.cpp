#include "interposer/cpu/device/range_allocator.h"

namespace cuvet::cpu {

std::optional<Address> RangeAllocator::take(std::size_t size) {
  const auto best = by_size_.lower_bound({size, 0});
  if (best == by_size_.end()) return std::nullopt;
  const Address start = best->second;
  const std::size_t rest = withdraw(start) - size;
  if (rest != 0) insert(start + size, rest);
  return start;
}

std::size_t RangeAllocator::give(Address start, std::size_t size) {
  if (joins_at(start + size) && by_start_.contains(start + size)) size += withdraw(start + size);
  auto before = by_start_.lower_bound(start);
  if (joins_at(start) && before != by_start_.begin()) {
    --before;
    if (before->first + before->second == start) {
      start = before->first;
      size += withdraw(start);
    }
  }
  insert(start, size);
  return size;
}

std::size_t RangeAllocator::withdraw(Address start) {
  const std::size_t size = by_start_.extract(start).mapped();
  by_size_.erase({size, start});
  return size;
}

void RangeAllocator::insert(Address start, std::size_t size) {
  by_start_.emplace(start, size);
  by_size_.emplace(size, start);
}

}  // namespace cuvet::cpu
