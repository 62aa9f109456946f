// Which addresses kernels can reach, and where their bytes are.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <shared_mutex>

#include "interposer/cpu/executor/executor.h"

namespace cuvet::cpu {

// The generic addresses of what is private to a block or thread, and of functions. They lie above any address
// that the host can map, and still fit the 48 bits that programs pack pointers into.
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
inline constexpr DeviceAddress kSharedWindow = 0xFFF0 * kWindowBytes;
inline constexpr DeviceAddress kLocalWindow = 0xFFF2 * kWindowBytes;
inline constexpr DeviceAddress kFunctionWindow = 0xFFF4 * kWindowBytes;

// A launch's parameters are global memory to a program, so they lie where that does on a GPU: in a range that the host
// has reserved and cannot read. Throws std::bad_alloc.
DeviceAddress parameter_window();

constexpr bool in_window(DeviceAddress address, DeviceAddress window) { return address - window < kWindowBytes; }

struct Span {
  DeviceAddress begin = 0;
  uint64_t size = 0;
  std::byte* bytes = nullptr;

  DeviceAddress end() const { return begin + size; }
  bool holds(DeviceAddress address) const { return address - begin < size; }
  bool holds(DeviceAddress address, uint64_t length) const { return holds(address) && length <= end() - address; }
  std::byte* at(DeviceAddress address) const { return bytes + (address - begin); }
};

class AddressSpace {
 public:
  void map(Span span);
  void unmap(DeviceAddress address, uint64_t size);
  // The longest run of bytes around the address; empty if it is not mapped.
  Span find(DeviceAddress address) const;
  // Changes whenever a span that was found earlier may no longer be right.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }

 private:
  void cut(DeviceAddress begin, DeviceAddress end);

  mutable std::shared_mutex mutex_;
  std::map<DeviceAddress, Span> spans_;  // By their end.
  std::atomic<uint64_t> generation_ = 0;
};

// One thread's lock-free view of an address space.
class SpanCache {
 public:
  explicit SpanCache(const AddressSpace& space) : space_(space) {}

  // What was last found near the address, which need not hold it.
  const Span& guess(DeviceAddress address) const { return spans_[index(address)]; }
  Span find(DeviceAddress address);
  void drop_stale();

 private:
  static constexpr size_t kEntries = 128;
  static size_t index(DeviceAddress address) { return (address >> 16) % kEntries; }

  const AddressSpace& space_;
  uint64_t generation_ = 0;
  std::array<Span, kEntries> spans_{};
  Span previous_;  // Keeps two spans that share an entry from sending each other to the lock.
};

}  // namespace cuvet::cpu
