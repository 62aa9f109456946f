#include "interposer/memory/host_heap.h"

#include <sys/mman.h>

#include <cerrno>

namespace cuvet {
namespace {

std::optional<Pointer> point_into(Address start, std::uint64_t size, StackId stack, Address address) {
  if (address - start > size) return std::nullopt;
  return Pointer{.address = address, .base = start, .size = size, .allocated_at = stack, .kind = MemoryKind::HostHeap};
}

}  // namespace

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
  const auto is_inside = [](const std::optional<Pointer>& found) {
    return found && (found->offset() < found->size || found->size == 0);
  };
  // A block that merely ends there is the answer only if no other holds it.
  std::optional<Pointer> best = find_small(address);
  for (std::size_t level = 0; level < kLargeBits.size() && !is_inside(best); ++level) {
    if (const std::optional<Pointer> found = find_large(level, address)) best = found;
  }
  return best;
}

// In both searches only the nearest block that starts at or before the address can hold it.
std::optional<Pointer> HostHeap::find_small(Address address) const {
  constexpr Address kGranule = 1 << kSmallBits;
  for (Address back = 0; back <= kSmallLimit && back <= address; back += kGranule) {
    const Address granule = (address - back) & ~(kGranule - 1);
    Region* region = region_of(granule);
    const std::uint32_t entry = region != nullptr ? small_slot(*region, granule).load(std::memory_order_relaxed) : 0;
    const Address start = granule + Address{entry & 6} * 4;
    if (entry != 0 && start <= address) return point_into(start, (entry >> 3) % kSmallLimit, entry >> 13, address);
  }
  return std::nullopt;
}

std::optional<Pointer> HostHeap::find_large(std::size_t level, Address address) const {
  const Address granule = Address{1} << kLargeBits[level];
  const std::uint64_t longest = std::atomic_ref(longest_[level]).load(std::memory_order_relaxed);
  for (Address back = 0; longest != 0 && back < longest + granule && back <= address; back += granule) {
    Region* region = region_of(address - back);
    if (region == nullptr) continue;
    const Large& slot = large_slot(*region, level, address - back);
    const Address start = slot.start.load(std::memory_order_acquire);
    if (start == 0 || start > address) continue;
    const std::uint64_t packed = slot.size_and_stack.load(std::memory_order_relaxed);
    return point_into(start, packed >> kStackBits, packed % (1 << kStackBits), address);
  }
  return std::nullopt;
}

}  // namespace cuvet
