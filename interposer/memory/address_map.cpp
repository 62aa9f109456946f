#include "interposer/memory/address_map.h"

namespace cuvet {
namespace {

Pointer point_into(const AddressMap::Allocation& allocation, Address address) {
  return {address,          allocation.base, allocation.size, allocation.id,
          allocation.stack, allocation.kind, allocation.freed};
}

bool is_live_mapping(const AddressMap::Allocation& allocation) {
  return allocation.family == Family::Mapped && !allocation.freed;
}

}  // namespace

std::unique_lock<std::shared_mutex> AddressMap::lock_for_change() {
  static std::atomic<std::uint64_t> last_version;
  std::unique_lock lock(mutex_);
  version_ = ++last_version;
  return lock;
}

Pointer AddressMap::add(Allocation allocation) {
  const std::unique_lock lock = lock_for_change();
  const Address end = allocation.base + allocation.size;
  auto next = entries_.lower_bound(allocation.base);
  if (next != entries_.begin() && std::prev(next)->first + std::prev(next)->second.size > allocation.base) --next;
  while (next != entries_.end() && (next->first < end || next->first == allocation.base)) next = entries_.erase(next);
  allocation.id = ++last_id_;
  if (allocation.family == Family::Registered) registered_ = true;
  entries_.emplace_hint(next, allocation.base, allocation);
  if (allocation.base < lowest_) lowest_ = allocation.base;
  if (end > highest_) highest_ = end;
  return point_into(allocation, allocation.base);
}

AddressMap::Entries::iterator AddressMap::retire(Entries::iterator entry) {
  Allocation& allocation = entry->second;
  if (allocation.owned_by_graph || allocation.freed) return std::next(entry);
  // Lent memory goes back to its owner, and is as good as before.
  if (allocation.family == Family::Registered || allocation.family == Family::Foreign ||
      allocation.family == Family::Module) {
    return entries_.erase(entry);
  }
  allocation.freed = true;
  freed_.emplace_back(allocation.base, allocation.id);
  if (freed_.size() > kFreedKept) {
    const auto oldest = entries_.find(freed_.front().first);
    if (oldest != entries_.end() && oldest->second.id == freed_.front().second) entries_.erase(oldest);
    freed_.pop_front();
  }
  return std::next(entry);
}

void AddressMap::free(Address base, AllocationId id) {
  const std::unique_lock lock = lock_for_change();
  const auto entry = entries_.find(base);
  if (entry != entries_.end() && entry->second.id == id) retire(entry);
}

void AddressMap::unmap(Address start, std::uint64_t size) {
  const std::unique_lock lock = lock_for_change();
  for (auto entry = entries_.lower_bound(start); entry != entries_.end() && entry->first - start < size;) {
    entry = retire(entry);
  }
}

void AddressMap::free_context(std::uint64_t context) {
  const std::unique_lock lock = lock_for_change();
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const Allocation& allocation = entry->second;
    const bool outlives_contexts = allocation.family == Family::Pool || allocation.family == Family::Mapped ||
                                   allocation.kind == MemoryKind::DeviceHeap;
    entry = allocation.context == context && !outlives_contexts ? retire(entry) : std::next(entry);
  }
}

std::optional<Pointer> AddressMap::find(Address address) const {
  if (address < lowest_.load(std::memory_order_relaxed) || address > highest_.load(std::memory_order_relaxed)) {
    return std::nullopt;
  }
  // A thread keeps coming back to one allocation, and then needs no lock.
  static constinit thread_local Allocation last;
  static constinit thread_local std::uint64_t last_version = 0;
  if (version_.load(std::memory_order_acquire) == last_version && address - last.base < last.size)
    return point_into(last, address);
  const std::shared_lock lock(mutex_);
  auto entry = entries_.upper_bound(address);
  if (entry == entries_.begin()) return std::nullopt;
  const Allocation& allocation = (--entry)->second;
  const std::uint64_t offset = address - allocation.base;
  // What follows registered memory is the rest of the host's block.
  if (offset > allocation.size || (offset == allocation.size && allocation.family == Family::Registered)) {
    return std::nullopt;
  }
  Pointer pointer = point_into(allocation, address);
  if (is_live_mapping(allocation)) {
    span_adjacent_mappings(entry, pointer);
  } else {
    last = allocation;
    last_version = version_;
  }
  return pointer;
}

// Programs grow one buffer by mapping more memory next to it.
void AddressMap::span_adjacent_mappings(Entries::const_iterator entry, Pointer& pointer) const {
  for (auto before = std::make_reverse_iterator(entry); before != entries_.rend(); ++before) {
    if (!is_live_mapping(before->second) || before->first + before->second.size != pointer.base) break;
    pointer.base = before->first;
    pointer.size += before->second.size;
  }
  for (++entry; entry != entries_.end(); ++entry) {
    if (!is_live_mapping(entry->second) || entry->first != pointer.base + pointer.size) break;
    pointer.size += entry->second.size;
  }
}

std::optional<Family> AddressMap::family_of(Address base) const {
  const std::shared_lock lock(mutex_);
  const auto entry = entries_.find(base);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->second.family);
}

}  // namespace cuvet
