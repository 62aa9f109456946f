// Integer operations on ranges of values. On single values they are exact, so they also fold constants.
#pragma once

#include <cstdint>

namespace cuvet::ptx {

enum class Op : uint8_t {
  // Leaves, told apart by their `value`.
  Constant,
  Argument,       // at that offset in the kernel's argument bytes
  Special,        // a special register
  Stack,          // the address of that object in StackMemory
  Static,         // the address of some other variable, or of memory from malloc
  DynamicShared,  // its address
  Unknown,        // a value that is not followed
  Iteration,      // how often that loop has gone round
  Earlier,        // all the iterations before the current one, at once
  Continues,      // whether that loop gets to the current iteration

  Carried,  // a value that a loop changes; `a` is what it starts as
  Load,     // from the address `a`
  Pointer,  // `a`, which is known to be a pointer

  Resize,
  Add,
  Sub,
  Mul,
  MulHigh,
  Div,
  Rem,
  Min,
  Max,
  And,
  Or,
  Xor,
  Shl,
  Shr,
  Less,
  Equal,
  Select,  // a ? b : c
};

using Wide = __int128;

// The values from `low` to `high`, read as signed numbers of `bits` bits. A truth value has one bit, and is 0 or 1.
struct Interval {
  Wide low = 0;
  Wide high = 0;
  uint8_t bits = 64;

  static Interval any(uint8_t bits);
  // Wraps, as the machine does.
  static Interval of(Wide low, Wide high, uint8_t bits);
  static Interval of(Wide value, uint8_t bits) { return of(value, value, bits); }

  bool is_point() const { return low == high; }
  bool is(Wide value) const { return low == value && high == value; }
};

// For Resize and the operations after it.
Interval apply(Op op, uint8_t bits, bool is_signed, const Interval& a, const Interval& b, const Interval& c);

}  // namespace cuvet::ptx
