#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "interposer/events.h"

namespace cuvet {

struct CallSite {
  StackId id = 0;  // 0 once the table of stacks is full
  Address return_address = 0;
};

// Recognises a call stack that it has been shown, by reading the return addresses where they lay then. That is several
// times quicker than unwinding. It takes no lock, and never frees.
//
// The stacks form a tree: one that agrees with another up to some slot hangs from that slot, by the value found there.
class StackMemo {
 public:
  struct Slot {
    std::uint32_t offset = 0;  // from the stack's base, which is its innermost end
    Address value = 0;
  };

  // It reads only within [base, end).
  std::optional<CallSite> recall(Address base, Address end) const;
  // `slots` are those of the stack that is at `base` now, innermost first. The first is at offset 0.
  void remember(Address base, Address end, std::vector<Slot> slots, CallSite site);

 private:
  struct Shape;
  struct Branch {
    const Shape* from = nullptr;
    std::size_t slot = 0;
    Address value = 0;
    bool operator==(const Branch&) const = default;
  };
  struct Shape {
    Branch branch;
    const Shape* next = nullptr;  // in the same bucket
    CallSite site;
    std::vector<Slot> slots;
  };

  static constexpr std::size_t kMostShapes = 1 << 13;
  static std::size_t bucket_of(const Branch& branch);
  // Null if none matches; `missing` is then where the stack would hang.
  const Shape* follow(Address base, Address end, Branch& missing) const;

  std::array<std::atomic<const Shape*>, kMostShapes> buckets_{};
  std::atomic<std::size_t> shape_count_ = 0;
};

}  // namespace cuvet
