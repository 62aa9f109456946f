#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "interposer/checks/device.h"
#include "interposer/checks/ranges.h"

namespace cuvet::checks {

// The program's device allocations: each is filled with the pattern, ends in a red zone, and waits in a quarantine
// once it is freed. Thread-safe.
class Blocks {
 public:
  Blocks(const Policy& policy, Device& device, DeviceTraits traits, Ranges& ranges)
      : policy_(policy), device_(device), traits_(traits), ranges_(ranges) {}

  Address allocate(std::uint64_t bytes, bool wants_pattern);
  bool free(Address address);
  bool make_room();
  std::uint64_t reclaimable_bytes() const;
  bool fills(std::uint64_t bytes) const { return policy_.check_initialization && bytes <= traits_.largest_fill; }

 private:
  // Small blocks of one size, which are filled in batches to share the wait for that.
  struct Stock {
    std::vector<Address> filled;  // the last goes first
    std::vector<Address> used;    // back from the quarantine
    std::uint64_t next_batch = 1;
  };

  Address take_small(std::uint64_t padded);
  Address take_large(std::uint64_t unfilled, std::uint64_t padded);
  bool restock(Span block);
  void release(const std::vector<Address>& blocks);

  const Policy& policy_;
  Device& device_;
  const DeviceTraits traits_;
  Ranges& ranges_;
  std::atomic<std::uint32_t> red_pages_ = 0;  // the live blocks whose red zone takes a page of its own

  mutable std::mutex mutex_;  // never held across a call to the device, whose release() may wait for kernels
  std::unordered_map<std::uint64_t, Stock> stocks_;  // by padded size
  std::uint64_t stock_bytes_ = 0;
  std::deque<Span> quarantine_;
  std::uint64_t quarantine_bytes_ = 0;
};

}  // namespace cuvet::checks
