#include "interposer/memory/host_heap.h"

#include <sys/mman.h>

#include <cerrno>

namespace cuvet {

void HostHeap::add_slowly(Address start, std::uint64_t size, StackId stack) {
  if (start >> kAddressBits != 0) return;
  Region* region = region_of(start);
  if (region == nullptr) {
    const int saved_errno = errno;
    void* memory =
        mmap(nullptr, sizeof(Region), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED) madvise(memory, sizeof(Region), MADV_NOHUGEPAGE);
    errno = saved_errno;
    if (memory == MAP_FAILED) return;
    if (std::atomic_ref(regions_[start >> kRegionBits]).compare_exchange_strong(region, static_cast<Region*>(memory))) {
      region = static_cast<Region*>(memory);
    } else {
      munmap(memory, sizeof(Region));
    }
  }
  if (size < kSmallLimit) {
    small_slot(*region, start).store(small_entry(start, size, stack), std::memory_order_relaxed);
    return;
  }
  std::size_t level = 0;
  while (level + 1 < kLargeBits.size() && size >> kLargeBits[level + 1] != 0) ++level;
  std::uint64_t longest = std::atomic_ref(longest_[level]).load(std::memory_order_relaxed);
  while (size > longest && !std::atomic_ref(longest_[level]).compare_exchange_weak(longest, size)) {
  }
  Large& slot = large_slot(*region, level, start);
  slot.size_and_stack.store(size << kStackBits | stack, std::memory_order_relaxed);
  slot.start.store(start, std::memory_order_release);
}

bool HostHeap::remove_large(Address start) {
  Region* region = region_of(start);
  for (std::size_t level = 0; region != nullptr && level < kLargeBits.size(); ++level) {
    Large& slot = large_slot(*region, level, start);
    if (slot.start.load(std::memory_order_relaxed) == start) {
      slot.start.store(0, std::memory_order_relaxed);
      return true;
    }
  }
  return false;
}

std::optional<Pointer> HostHeap::find(Address address) const {
  if (address >> kAddressBits != 0) return std::nullopt;
  // A block that merely ends there is the answer only if no other holds it.
  Block best;
  for (std::size_t level = 0; level <= kLargeBits.size(); ++level) {
    const Block block = level == 0 ? nearest_small(address) : nearest_large(level - 1, address);
    if (block.start == 0 || address - block.start > block.size()) continue;
    best = block;
    if (address - block.start < block.size() || block.size() == 0) break;
  }
  if (best.start == 0) return std::nullopt;
  return Pointer{.address = address,
                 .base = best.start,
                 .size = best.size(),
                 .allocated_at = static_cast<StackId>(best.size_and_stack % (1 << kStackBits)),
                 .kind = MemoryKind::HostHeap};
}

// In both searches only the nearest block that starts at or before the address can hold it.
HostHeap::Block HostHeap::nearest_small(Address address) const {
  constexpr Address kGranule = 1 << kSmallBits;
  for (Address back = 0; back <= kSmallLimit && back <= address; back += kGranule) {
    const Address granule = (address - back) & ~(kGranule - 1);
    Region* region = region_of(granule);
    const std::uint32_t entry = region != nullptr ? small_slot(*region, granule).load(std::memory_order_relaxed) : 0;
    const Address start = granule + Address{entry & 6} * 4;
    if (entry != 0 && start <= address) return {start, (entry >> 3) % kSmallLimit << kStackBits | entry >> 13};
  }
  return {};
}

HostHeap::Block HostHeap::nearest_large(std::size_t level, Address address) const {
  const Address granule = Address{1} << kLargeBits[level];
  const std::uint64_t longest = std::atomic_ref(longest_[level]).load(std::memory_order_relaxed);
  for (Address back = 0; longest != 0 && back < longest + granule && back <= address; back += granule) {
    Region* region = region_of(address - back);
    if (region == nullptr) continue;
    const Large& slot = large_slot(*region, level, address - back);
    const Address start = slot.start.load(std::memory_order_acquire);
    if (start == 0 || start > address) continue;
    return {start, slot.size_and_stack.load(std::memory_order_relaxed)};
  }
  return {};
}

}  // namespace cuvet
