#include "interposer/cpu/device/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "interposer/cpu/device/failure.h"
#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {
namespace {

bool is_mapped(Address address, std::size_t size) {
  const Address page = address - address % getpagesize();
  return msync(reinterpret_cast<void*>(page), address + size - page, MS_ASYNC) == 0;
}

Zone zone_of(const Allocation& allocation) {
  const bool is_variable = allocation.family == Family::Module;
  if (allocation.kind == MemoryKind::Pinned) return Zone::Pinned;
  if (allocation.kind == MemoryKind::Managed) return is_variable ? Zone::OwnManaged : Zone::Managed;
  return is_variable ? Zone::OwnDevice : Zone::Device;
}

// The checks allocate these themselves, with a red zone, and keep them in quarantine.
bool is_guarded(const Allocation& allocation) {
  return allocation.kind == MemoryKind::Device && allocation.family == Family::Malloc;
}

}  // namespace

void Pool::count(std::int64_t change) {
  const std::lock_guard lock(mutex);
  used += change;
  used_high = std::max(used_high, used);
  reserved_high = std::max(reserved_high, used);
}

Memory::Memory(Executor& executor) : executor_(executor), arenas_(executor) { start_checks(); }

void Memory::start_checks() { checks_.emplace(*cuvet_recorder(), arenas_, checks::DeviceTraits{}); }

Allocation Memory::allocate(Allocation request, std::size_t alignment) {
  request.address = take(request, alignment);
  require(request.address != 0, cudaErrorMemoryAllocation);
  request.bytes = arenas_.bytes_at(request.address);
  const bool is_filled = request.family == Family::Pool && checks_->fill_word(request.size);
  if (!is_guarded(request) && request.family != Family::Module)
    checks_->add(request.address, request.size, /*piece=*/false, is_filled);
  if (request.pool) request.pool->count(static_cast<std::int64_t>(request.size));
  const std::lock_guard lock(mutex_);
  live_.emplace(request.address, request);
  return request;
}

// Only variables ask for more alignment than every block has, and they are never given back.
Address Memory::take(const Allocation& request, std::size_t alignment) {
  if (is_guarded(request)) return request.size <= kDeviceMemory ? checks_->allocate(request.size) : 0;
  const std::size_t size = request.size + (alignment > kAllocationStep ? alignment : 0);
  Address block = arenas_.take(zone_of(request), size);
  if (block == 0 && checks_->make_room()) block = arenas_.take(zone_of(request), size);
  return round_up(block, alignment);
}

void Memory::register_host(Address address, std::size_t size, unsigned flags) {
  auto* bytes = reinterpret_cast<std::byte*>(address);
  {
    const std::lock_guard lock(mutex_);
    auto last = live_.lower_bound(address + size);
    if (last != live_.begin() && (--last)->first + last->second.size > address) {
      fail(last->second.family == Family::Registered ? cudaErrorHostMemoryAlreadyRegistered : cudaErrorInvalidValue);
    }
    require(is_mapped(address, size));
    live_[address] = {address, size, MemoryKind::Pinned, Family::Registered, flags, nullptr, false, bytes};
  }
  executor_.map(address, size, bytes);
  checks_->add(address, size, /*piece=*/true);
}

std::optional<Allocation> Memory::find(Address inside) const {
  const std::lock_guard lock(mutex_);
  auto found = live_.upper_bound(inside);
  if (found == live_.begin() || !(--found)->second.holds(inside, 1)) return std::nullopt;
  return found->second;
}

Allocation Memory::retire(Address address, const std::function<bool(const Allocation&)>& may_free) {
  std::unique_lock lock(mutex_);
  const auto found = live_.find(address);
  require(found != live_.end() && may_free(found->second));
  if (found->second.owned_by_graph) return found->second;
  Allocation allocation = std::move(live_.extract(found).mapped());
  lock.unlock();
  if (allocation.pool) allocation.pool->count(-static_cast<std::int64_t>(allocation.size));
  if (!is_guarded(allocation)) allocation.retired = checks_->retire(address);
  return allocation;
}

void Memory::release(const Allocation& allocation) {
  if (allocation.owned_by_graph) return;
  if (is_guarded(allocation)) {
    checks_->free(allocation.address);
    return;
  }
  checks_->forget(allocation.retired);
  if (allocation.family == Family::Registered) return executor_.unmap(allocation.address, allocation.size);
  arenas_.give_back(allocation.address);
}

void Memory::reset() {
  checks_.reset();
  arenas_.reclaim();
  const std::lock_guard lock(mutex_);
  for (const auto& [address, allocation] : std::exchange(live_, {})) {
    if (allocation.family == Family::Module) {
      live_.emplace(address, allocation);
    } else if (allocation.family == Family::Registered) {
      executor_.unmap(address, allocation.size);
    } else if (!is_guarded(allocation)) {
      arenas_.give_back(address);
    }
  }
  start_checks();
}

std::size_t Memory::free_bytes() const {
  return std::min(kDeviceMemory, arenas_.free_device_bytes() + checks_->reclaimable_bytes());
}

}  // namespace cuvet::cpu
