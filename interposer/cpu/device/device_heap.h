#pragma once

#include <unordered_map>

#include "interposer/cpu/device/memory.h"

namespace cuvet::cpu {

// What malloc and free in kernels draw on. It is made at the first malloc, and its size is fixed from then on.
class DeviceHeap {
 public:
  explicit DeviceHeap(Memory& memory) : memory_(memory) {}

  std::size_t capacity() const;
  void set_capacity(std::size_t capacity);
  // 0 when the heap is full.
  Address allocate(std::size_t size);
  bool free(Address address);
  void reset();

 private:
  static constexpr std::size_t kDefaultCapacity = 8 << 20;

  Memory& memory_;
  mutable std::mutex mutex_;
  std::size_t capacity_ = kDefaultCapacity;
  Address start_ = 0;
  RangeAllocator free_;
  std::unordered_map<Address, std::size_t> blocks_;
};

}  // namespace cuvet::cpu
