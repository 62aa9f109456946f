#pragma once

#include <deque>
#include <unordered_map>

#include "interposer/cpu/device/range_allocator.h"
#include "interposer/cpu/executor/executor.h"

namespace cuvet::cpu {

// Address space for one kind of memory, laid out as on a GPU: small blocks share a 2 MiB page, large ones start their
// own, and kernels can reach every byte of a page that is in use. Memory is committed when it is first touched.
//
// The bytes are mapped apart from the addresses that the program sees. So the host can be kept from device memory
// altogether, and from a pinned page that a copy is still writing. Not thread-safe.
class Arena {
 public:
  static constexpr std::size_t kPage = 2 << 20;
  enum class HostAccess : bool { Faults, Allowed };

  // Blocks are multiples of `step`.
  Arena(Executor& executor, std::size_t capacity, std::size_t step, HostAccess access);

  // 0 if there is no room.
  Address take(std::size_t size);
  // Where the host has access, the latest blocks are held back and closed to it, so that a use after free faults.
  void give_back(Address start);

  bool spans(Address address) const { return address - start_ < span_; }
  std::byte* bytes_at(Address address) const { return bytes_ + (address - start_); }
  std::size_t used() const { return used_; }

 private:
  void reuse(Address start);
  void protect(Address start, int protection) const;
  std::optional<Address> take_small(std::size_t size);
  std::optional<Address> take_pages(std::size_t size);
  void give_back_pages(Address start, std::size_t size);

  Executor& executor_;
  std::size_t capacity_, span_, step_, used_ = 0;
  HostAccess access_;
  Address start_ = 0;
  std::byte* bytes_ = nullptr;
  RangeAllocator pages_;
  RangeAllocator small_{kPage};
  std::size_t small_pages_ = 0;
  std::unordered_map<Address, std::size_t> blocks_;
  std::deque<Address> quarantine_;
  std::size_t quarantined_bytes_ = 0;
};

}  // namespace cuvet::cpu
