#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "interposer/events.h"

namespace cuvet::checks {

// What the kernel checks need of a device. Any thread may call these, and none of them is a call of the program's.
// Writes and fills take effect in order, apart from the program's streams, and must not wait for its kernels.
class Device {
 public:
  // Device memory, aligned to 512 bytes; 0 if there is none left.
  virtual Address allocate(std::uint64_t bytes) = 0;
  virtual void release(Address address) = 0;
  // Zeroed host memory that kernels reach at the same address, kept as long as the device; null on failure.
  virtual void* allocate_mapped(std::uint64_t bytes) = 0;

  // Each stays within one allocation. `bytes` may be reused as soon as this returns.
  virtual void write(Address to, std::span<const std::byte> bytes) = 0;
  virtual void fill(Address to, std::uint32_t word, std::uint64_t words) = 0;
  // Returns once earlier writes and fills are done.
  virtual void finish() = 0;
  virtual bool read(Address from, std::span<std::byte> bytes) = 0;

 protected:
  ~Device() = default;
};

struct DeviceTraits {
  bool reads_pageable_memory = false;
  // A larger allocation is not filled, and so not checked for uninitialised reads.
  std::uint64_t largest_fill = UINT64_MAX;
};

}  // namespace cuvet::checks
