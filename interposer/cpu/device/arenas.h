#pragma once

#include <mutex>
#include <unordered_set>

#include "interposer/checks/device.h"
#include "interposer/cpu/device/arena.h"

namespace cuvet::cpu {

// What the device takes for itself lies apart from the program's allocations, as on a GPU. So it is never where one
// of those was, which would make its use look like a use after free.
enum class Zone : std::uint8_t { Device, Managed, Pinned, OwnDevice, OwnManaged };

// Raw memory of every kind, for the program's allocations and for the kernel checks. Thread-safe.
class Arenas final : public checks::Device {
 public:
  explicit Arenas(Executor& executor);

  // 0 if there is no room.
  Address take(Zone zone, std::size_t size);
  void give_back(Address block);
  std::byte* bytes_at(Address address);
  std::size_t free_device_bytes() const;
  // Gives back all that the checks took.
  void reclaim();

  Address allocate(std::uint64_t bytes) override { return lend(Zone::Device, bytes); }
  void release(Address address) override;
  void* allocate_mapped(std::uint64_t bytes) override;
  void write(Address to, std::span<const std::byte> bytes) override;
  void fill(Address to, std::uint32_t word, std::uint64_t words) override;
  void finish() override {}
  bool read(Address from, std::span<std::byte> bytes) override;

 private:
  Arena& in(Zone zone);
  // Null for an address in none.
  Arena* holding(Address address);
  Address lend(Zone zone, std::size_t size);

  Executor& executor_;
  mutable std::mutex mutex_;
  std::map<Zone, Arena> arenas_;  // each is made when first used
  const Arena& device_;
  std::unordered_set<Address> lent_;
};

}  // namespace cuvet::cpu
