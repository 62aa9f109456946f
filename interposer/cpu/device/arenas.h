#pragma once

#include <mutex>
#include <unordered_set>

#include "interposer/checks/device.h"
#include "interposer/cpu/device/arena.h"

namespace cuvet::cpu {

// Raw memory of every kind, for the program's allocations and for the kernel checks. Thread-safe.
class Arenas final : public checks::Device {
 public:
  explicit Arenas(Executor& executor);

  // 0 if there is no room.
  Address take(MemoryKind kind, std::size_t size);
  void give_back(Address block);
  std::byte* bytes_at(Address address);
  std::size_t free_device_bytes() const;
  // Gives back all that the checks took.
  void reclaim();

  Address allocate(std::uint64_t bytes) override { return lend(MemoryKind::Device, bytes); }
  void release(Address address) override;
  void* allocate_mapped(std::uint64_t bytes) override;
  void write(Address to, std::span<const std::byte> bytes) override;
  void fill(Address to, std::uint32_t word, std::uint64_t words) override;
  void finish() override {}
  bool read(Address from, std::span<std::byte> bytes) override;

 private:
  Arena& for_kind(MemoryKind kind);
  // Null for an address in none.
  Arena* holding(Address address);
  Address lend(MemoryKind kind, std::size_t size);

  Executor& executor_;
  mutable std::mutex mutex_;
  Arena device_;
  std::optional<Arena> managed_, pinned_;
  std::unordered_set<Address> lent_;
};

}  // namespace cuvet::cpu
