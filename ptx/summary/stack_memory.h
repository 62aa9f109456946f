#pragma once

#include <compare>

#include "ptx/summary/expressions.h"

namespace cuvet::ptx {

// A byte of an object: a function's .local or .param variable, in one call of it.
struct Slot {
  uint32_t object = 0;
  int64_t offset = 0;

  auto operator<=>(const Slot&) const = default;
};

// What one thread's stack and parameters hold at one point. -G code keeps structs there, and every call its arguments.
class StackMemory {
 public:
  struct Cell {
    Slot slot;
    uint32_t size = 0;
    ExpressionId value = kNone;
    Type type = Type::None;  // that it was stored as; None once it may have been overwritten, or where paths disagree
    uint32_t stored_at = kNone;  // the Location of the store
    bool is_merged = false;      // paths with different values meet here
  };

  // Sorted, and none overlaps another.
  std::vector<Cell> cells;

  const Cell* find(Slot slot) const;
  // kNone if some byte was never stored.
  ExpressionId load(Expressions& e, Slot slot, uint32_t size) const;
  void store(Expressions& e, Slot slot, ExpressionId value, Type type, uint32_t location = kNone);
  // Bytes [first.offset, end) may have been overwritten.
  void clobber(Expressions& e, Slot first, int64_t end);
  void forget(Slot first, int64_t end);
  void forget_objects_from(uint32_t object);
  // Where `condition` holds, the contents are those of `other`.
  void merge(Expressions& e, ExpressionId condition, const StackMemory& other);

 private:
  std::pair<size_t, size_t> overlapping(Slot first, int64_t end) const;
};

}  // namespace cuvet::ptx
