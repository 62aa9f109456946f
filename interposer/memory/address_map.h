#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "interposer/events.h"

namespace cuvet {

// The CUDA allocations of a process, and the most recently freed ones.
class AddressMap {
 public:
  struct Allocation {
    Address base = 0;
    std::uint64_t size = 0;
    MemoryKind kind = MemoryKind::Device;
    Family family = Family::Malloc;
    StackId stack = 0;
    std::uint64_t context = 0;
    bool owned_by_graph = false;  // each launch of the graph brings it back, so it never counts as freed
    bool freed = false;
    AllocationId id = 0;
  };
  static constexpr std::size_t kFreedKept = 1 << 16;

  // Whatever it overlaps is forgotten.
  Pointer add(Allocation allocation);
  // By id, since another thread may have been handed the address by the time that a free returns.
  void free(Address base, AllocationId id);
  void unmap(Address start, std::uint64_t size);
  void free_context(std::uint64_t context);

  std::optional<Pointer> find(Address address) const;
  bool ever_held_registered() const { return registered_.load(std::memory_order_relaxed); }
  std::optional<Family> family_of(Address base) const;

 private:
  using Entries = std::map<Address, Allocation>;
  std::unique_lock<std::shared_mutex> lock_for_change();
  Entries::iterator retire(Entries::iterator entry);
  void span_adjacent_mappings(Entries::const_iterator entry, Pointer& pointer) const;

  mutable std::shared_mutex mutex_;
  Entries entries_;
  std::deque<std::pair<Address, AllocationId>> freed_;
  std::atomic<std::uint64_t> version_ = 0;  // no two maps share one
  AllocationId last_id_ = 0;
  std::atomic<bool> registered_ = false;
  // Most words that are looked up are not addresses at all; these turn them away without the lock.
  std::atomic<Address> lowest_ = ~Address{0}, highest_ = 0;
};

}  // namespace cuvet
