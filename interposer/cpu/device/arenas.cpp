#include "interposer/cpu/device/arenas.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {
namespace {

// Managed memory may be larger than the device's and the host's together.
constexpr std::size_t kOversubscription = 4;

// A GPU's host has at least as much memory as the GPU.
std::size_t host_memory() {
  struct sysinfo info {};
  sysinfo(&info);
  return std::max<std::size_t>(info.totalram * info.mem_unit, kDeviceMemory);
}

// Maps one piece of the pattern over and over, copy-on-write, so that filled memory is still committed only when a
// program writes to it. Returns how many bytes it has filled.
std::size_t fill_lazily(std::byte* to, std::uint32_t word, std::size_t size) {
  const std::size_t piece = std::min(round_up(size / 64, Arena::kPage), 4 * Arena::kPage);
  const int file = memfd_create("cuvet-fill", MFD_CLOEXEC);
  if (file < 0) return 0;
  const std::vector<std::uint32_t> pattern(Arena::kPage / sizeof word, word);
  std::size_t written = 0;
  while (written < piece && write(file, pattern.data(), Arena::kPage) == Arena::kPage) written += Arena::kPage;
  std::size_t filled = 0;
  while (written == piece && size - filled >= Arena::kPage) {
    const std::size_t length = std::min(piece, (size - filled) / Arena::kPage * Arena::kPage);
    constexpr int kFlags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    if (mmap(to + filled, length, PROT_READ | PROT_WRITE, kFlags, file, 0) == MAP_FAILED) break;
    filled += length;
  }
  close(file);
  return filled;
}

}  // namespace

Arenas::Arenas(Executor& executor) : executor_(executor), device_(in(Zone::Device)) {}

Arena& Arenas::in(Zone zone) {
  if (const auto found = arenas_.find(zone); found != arenas_.end()) return found->second;
  const bool on_device = zone == Zone::Device || zone == Zone::OwnDevice;
  const std::size_t capacity = zone == Zone::Managed  ? kOversubscription * host_memory()
                               : zone == Zone::Pinned ? host_memory()
                                                      : kDeviceMemory;
  // Whole pages, so that one pinned allocation can be protected without its neighbours.
  const std::size_t step = zone == Zone::Pinned ? getpagesize() : kAllocationStep;
  const auto access = on_device ? Arena::HostAccess::Faults : Arena::HostAccess::Allowed;
  return arenas_.try_emplace(zone, executor_, capacity, step, access).first->second;
}

Arena* Arenas::holding(Address address) {
  for (auto& [zone, arena] : arenas_) {
    if (arena.spans(address)) return &arena;
  }
  return nullptr;
}

Address Arenas::take(Zone zone, std::size_t size) {
  const std::lock_guard lock(mutex_);
  return in(zone).take(size);
}

void Arenas::give_back(Address block) {
  const std::lock_guard lock(mutex_);
  holding(block)->give_back(block);
}

std::byte* Arenas::bytes_at(Address address) {
  const std::lock_guard lock(mutex_);
  const Arena* arena = holding(address);
  return arena != nullptr ? arena->bytes_at(address) : reinterpret_cast<std::byte*>(address);
}

std::size_t Arenas::free_device_bytes() const {
  const std::lock_guard lock(mutex_);
  return kDeviceMemory - device_.used();
}

Address Arenas::lend(Zone zone, std::size_t size) {
  const std::lock_guard lock(mutex_);
  const Address block = in(zone).take(size);
  if (block != 0) lent_.insert(block);
  return block;
}

void Arenas::release(Address address) {
  const std::lock_guard lock(mutex_);
  if (lent_.erase(address) != 0) holding(address)->give_back(address);
}

void Arenas::reclaim() {
  const std::lock_guard lock(mutex_);
  for (const Address block : std::exchange(lent_, {})) holding(block)->give_back(block);
}

void* Arenas::allocate_mapped(std::uint64_t bytes) {
  void* start = reinterpret_cast<void*>(lend(Zone::Pinned, bytes));
  // A block of whole pages is fresh, and a smaller one may have been used before.
  if (start != nullptr && bytes < Arena::kPage) std::memset(start, 0, bytes);
  return start;
}

void Arenas::write(Address to, std::span<const std::byte> bytes) {
  std::copy(bytes.begin(), bytes.end(), bytes_at(to));
}

void Arenas::fill(Address to, std::uint32_t word, std::uint64_t words) {
  constexpr std::size_t kSmallestLazyFill = 8 * Arena::kPage;
  const std::size_t size = words * sizeof word;
  std::byte* bytes = bytes_at(to);
  const bool lazy = size >= kSmallestLazyFill && to % Arena::kPage == 0 && device_.spans(to);
  const std::size_t filled = lazy ? fill_lazily(bytes, word, size) : 0;
  std::fill_n(reinterpret_cast<std::uint32_t*>(bytes + filled), (size - filled) / sizeof word, word);
}

bool Arenas::read(Address from, std::span<std::byte> bytes) {
  if (!device_.spans(from) || !device_.spans(from + bytes.size())) return false;
  std::copy_n(device_.bytes_at(from), bytes.size(), bytes.begin());
  return true;
}

}  // namespace cuvet::cpu
