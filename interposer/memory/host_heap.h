#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "interposer/events.h"

namespace cuvet {

// The live blocks of the host heap. It is on the path of every malloc and free, so it takes no lock and allocates
// nothing: a block is one plain store into a table that its address indexes.
//
// Blocks are sorted into levels by size. A level has one slot for each granule of address space, and its blocks are at
// least a granule long, so no two start in one slot. Blocks under 32 bytes of an allocator that packs them may evict
// one another; an evicted block is merely unknown.
//
// All zero is its empty state, so it works before any constructor has run.
class HostHeap {
 public:
  static constexpr unsigned kStackBits = 19;

  void add(Address start, std::uint64_t size, StackId stack) {
    Region* region = region_of(start);
    if (region == nullptr || size >= kSmallLimit) [[unlikely]] {
      add_slowly(start, size, stack);
      return;
    }
    small_slot(*region, start).store(small_entry(start, size, stack), std::memory_order_relaxed);
  }

  // Each is false if no known block of its kind starts there.
  bool remove_small(Address start) {
    Region* region = region_of(start);
    if (region == nullptr) return false;
    std::atomic<std::uint32_t>& slot = small_slot(*region, start);
    if ((slot.load(std::memory_order_relaxed) & kTagMask) != small_entry(start, 0, 0)) return false;
    slot.store(0, std::memory_order_relaxed);
    return true;
  }
  bool remove_large(Address start);

  std::optional<Pointer> find(Address address) const;

 private:
  static constexpr unsigned kAddressBits = 47, kRegionBits = 26, kSmallBits = 5;
  static constexpr std::array<unsigned, 4> kLargeBits = {10, 16, 22, kRegionBits};
  static constexpr std::uint64_t kSmallLimit = 1 << kLargeBits[0];

  // From the lowest bit: 1 in use, 2 for the start within the granule in units of 8 bytes, 10 size, 19 stack.
  static constexpr std::uint32_t kTagMask = 7;
  static std::uint32_t small_entry(Address start, std::uint64_t size, StackId stack) {
    return 1 | (start >> 2 & 6) | size << 3 | stack << 13;
  }

  // It fits two registers. Its start is 0 if there is none.
  struct Block {
    Address start = 0;
    std::uint64_t size_and_stack = 0;
    std::uint64_t size() const { return size_and_stack >> kStackBits; }
  };

  struct Large {
    std::atomic<Address> start;
    std::atomic<std::uint64_t> size_and_stack;
  };
  static constexpr std::array<std::size_t, 5> kFirstLarge = {0, 65536, 65536 + 1024, 65536 + 1024 + 16,
                                                             65536 + 1024 + 16 + 1};

  // The slots of 64 MiB of address space. Only the pages that are written take memory.
  struct Region {
    std::array<std::atomic<std::uint32_t>, 1 << (kRegionBits - kSmallBits)> small;
    std::array<Large, kFirstLarge.back()> large;
  };

  Region* region_of(Address address) const {
    return std::atomic_ref(regions_[(address >> kRegionBits) % regions_.size()]).load(std::memory_order_acquire);
  }
  static std::atomic<std::uint32_t>& small_slot(Region& region, Address address) {
    return region.small[(address >> kSmallBits) % region.small.size()];
  }
  static Large& large_slot(Region& region, std::size_t level, Address address) {
    return region.large[kFirstLarge[level] + (address % (1 << kRegionBits) >> kLargeBits[level])];
  }

  void add_slowly(Address start, std::uint64_t size, StackId stack);
  Block nearest_small(Address address) const;
  Block nearest_large(std::size_t level, Address address) const;

  mutable std::array<Region*, 1 << (kAddressBits - kRegionBits)> regions_;
  mutable std::array<std::uint64_t, kLargeBits.size()> longest_;  // bounds each level's backward search
};

}  // namespace cuvet
