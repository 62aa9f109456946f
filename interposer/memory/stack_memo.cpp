#include "interposer/memory/stack_memo.h"

namespace cuvet {
namespace {

// Zero past the end, which no return address is.
Address word_at(Address base, Address end, std::uint32_t offset) {
  return offset + sizeof(Address) <= end - base ? *reinterpret_cast<const Address*>(base + offset) : 0;
}

}  // namespace

std::size_t StackMemo::bucket_of(const Branch& branch) {
  const std::uint64_t key = reinterpret_cast<Address>(branch.from) * 31 + branch.slot + branch.value;
  return (key * 0x9e3779b97f4a7c15 >> 40) % kMostShapes;
}

const StackMemo::Shape* StackMemo::follow(Address base, Address end, Branch& missing) const {
  for (missing = {nullptr, 0, word_at(base, end, 0)};;) {
    const Shape* shape = buckets_[bucket_of(missing)].load(std::memory_order_acquire);
    while (shape != nullptr && shape->branch != missing) shape = shape->next;
    if (shape == nullptr) return nullptr;
    // From that slot itself, as a frame that has called alloca may have it elsewhere.
    std::size_t slot = missing.slot;
    Address value = 0;
    for (; slot < shape->slots.size(); ++slot) {
      value = word_at(base, end, shape->slots[slot].offset);
      if (value != shape->slots[slot].value) break;
    }
    if (slot == shape->slots.size()) return shape;
    missing = {shape, slot, value};
  }
}

std::optional<CallSite> StackMemo::recall(Address base, Address end) const {
  Branch missing;
  const Shape* shape = follow(base, end, missing);
  return shape != nullptr ? std::optional(shape->site) : std::nullopt;
}

void StackMemo::remember(Address base, Address end, std::vector<Slot> slots, CallSite site) {
  Branch branch;
  if (follow(base, end, branch) != nullptr || branch.slot >= slots.size() || ++shape_count_ > kMostShapes) return;
  auto* shape = new Shape{branch, nullptr, site, std::move(slots)};
  std::atomic<const Shape*>& bucket = buckets_[bucket_of(branch)];
  while (!bucket.compare_exchange_weak(shape->next, shape)) {
  }
}

}  // namespace cuvet
