#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "interposer/checks/device_checks.h"
#include "interposer/cpu/device/arenas.h"

namespace cuvet::cpu {

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

// Every pool draws on the device's memory, so a pool is only its settings and statistics.
struct Pool {
  std::mutex mutex;
  std::uint64_t used = 0, used_high = 0, reserved_high = 0, release_threshold = 0;
  std::map<int, int> reuse_policies;

  void count(std::int64_t change);
};

struct Allocation {
  Address address = 0;
  std::size_t size = 0;
  MemoryKind kind = MemoryKind::Device;
  Family family = Family::Malloc;
  unsigned flags = 0;  // as the program gave them
  std::shared_ptr<Pool> pool;
  bool owned_by_graph = false;  // each launch of the graph allocates it again, at the same address
  std::byte* bytes = nullptr;   // readable by the host
  std::uint64_t retired = 0;    // once it is freed: what the checks know it as

  std::byte* bytes_at(Address inside) const { return bytes + (inside - address); }
  bool holds(Address start, std::size_t count) const {
    return start - address <= size && count <= size - (start - address);
  }
};

// The program's allocations, of which it keeps the kernel checks informed. Thread-safe, but for reset.
class Memory {
 public:
  explicit Memory(Executor& executor);

  // Fills in where it lies.
  Allocation allocate(Allocation request, std::size_t alignment = 1);
  void register_host(Address address, std::size_t size, unsigned flags);
  std::optional<Allocation> find(Address inside) const;

  // Freeing takes two steps, because work that is already queued may use the memory in between. `retire` fails unless
  // a live allocation that `may_free` accepts begins at `address`.
  Allocation retire(Address address, const std::function<bool(const Allocation&)>& may_free);
  void release(const Allocation& allocation);
  // Frees all but the modules' variables, and starts the checks afresh.
  void reset();

  std::size_t free_bytes() const;
  Arenas& arenas() { return arenas_; }
  checks::DeviceChecks& checks() { return *checks_; }

 private:
  Address take(const Allocation& request, std::size_t alignment);
  void start_checks();

  Executor& executor_;
  Arenas arenas_;
  std::optional<checks::DeviceChecks> checks_;
  mutable std::mutex mutex_;
  std::map<Address, Allocation> live_;
};

}  // namespace cuvet::cpu
