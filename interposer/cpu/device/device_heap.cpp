#include "interposer/cpu/device/device_heap.h"

#include "interposer/calls/recorder.h"
#include "interposer/cpu/device/failure.h"

namespace cuvet::cpu {
namespace {

constexpr std::size_t kAlignment = 16;

}  // namespace

std::size_t DeviceHeap::capacity() const {
  const std::lock_guard lock(mutex_);
  return capacity_;
}

void DeviceHeap::set_capacity(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  require(start_ == 0);
  require(capacity <= memory_.free_bytes(), cudaErrorMemoryAllocation);
  capacity_ = round_up(std::max<std::size_t>(capacity, 1), Arena::kPage);
}

Address DeviceHeap::allocate(std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (size > capacity_) return 0;
  if (start_ == 0) {
    start_ = memory_.arenas().take(Zone::OwnDevice, capacity_);
    if (start_ == 0) return 0;
    free_.give(start_, capacity_);
    cuvet_recorder()->add_device_heap(start_, capacity_);
  }
  size = round_up(std::max<std::size_t>(size, 1), kAlignment);
  const auto address = free_.take(size);
  if (address) blocks_.emplace(*address, size);
  return address.value_or(0);
}

bool DeviceHeap::free(Address address) {
  const std::lock_guard lock(mutex_);
  const auto block = blocks_.extract(address);
  if (block) free_.give(address, block.mapped());
  return !block.empty();
}

void DeviceHeap::reset() {
  const std::lock_guard lock(mutex_);
  if (start_ != 0) memory_.arenas().give_back(start_);
  start_ = 0;
  capacity_ = kDefaultCapacity;
  free_ = RangeAllocator();
  blocks_.clear();
}

}  // namespace cuvet::cpu
