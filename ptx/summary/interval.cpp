#include "ptx/summary/interval.h"

#include <algorithm>
#include <bit>

namespace cuvet::ptx {
namespace {

Wide power(Wide exponent) { return Wide{1} << exponent; }

// The same bits, read as signed or unsigned numbers.
Interval read_as(const Interval& value, bool is_signed) {
  if (is_signed || value.low >= 0) return value;
  if (value.high < 0) return {value.low + power(value.bits), value.high + power(value.bits), value.bits};
  return {0, power(value.bits) - 1, value.bits};
}

Interval truth(bool always, bool never) { return {always, !never, 1}; }

// For an operation that is monotonic in each operand.
template <typename Operation>
Interval over_corners(const Interval& a, const Interval& b, uint8_t bits, Operation operation) {
  const auto [low, high] = std::minmax(
      {operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low), operation(a.high, b.high)});
  return Interval::of(low, high, bits);
}

Interval multiply_high(const Interval& a, const Interval& b, uint8_t bits) {
  if (a.low < 0 || b.low < 0) return over_corners(a, b, bits, [&](Wide x, Wide y) { return x * y >> bits; });
  return over_corners(a, b, bits,
                      [&](Wide x, Wide y) { return static_cast<Wide>(static_cast<unsigned __int128>(x) * y >> bits); });
}

bool may_be_zero(const Interval& value) { return value.low <= 0 && value.high >= 0; }

Interval remainder(const Interval& a, const Interval& b, uint8_t bits) {
  if (may_be_zero(b)) return Interval::any(bits);
  if (b.is_point() && a.low / b.low == a.high / b.low) return Interval::of(a.low % b.low, a.high % b.low, bits);
  const Wide most = std::max(b.high, -b.low) - 1;
  return Interval::of(std::clamp<Wide>(a.low, -most, 0), std::clamp<Wide>(a.high, 0, most), bits);
}

// The bits in which some two values of the range differ, and all below them.
Wide varying_bits(const Interval& value) {
  if ((value.low < 0) != (value.high < 0)) return -1;
  return power(std::bit_width(static_cast<uint64_t>(value.low ^ value.high))) - 1;
}

// x & mask rises with x if, among the bits that vary, the mask clears only the lowest.
bool keeps_order(const Interval& value, Wide mask) {
  const Wide cleared = varying_bits(value) & ~mask;
  return cleared >= 0 && (cleared & (cleared + 1)) == 0;
}

Interval bitwise(Op op, const Interval& a, const Interval& b, uint8_t bits) {
  if (a.is_point() && !b.is_point()) return bitwise(op, b, a, bits);
  if (op == Op::And && b.is_point() && keeps_order(a, b.low)) return {a.low & b.low, a.high & b.low, bits};
  const Wide a_ones = a.low & ~varying_bits(a);
  const Wide b_ones = b.low & ~varying_bits(b);
  const Wide a_may = a.low | varying_bits(a);
  const Wide b_may = b.low | varying_bits(b);
  const Wide either_varies = varying_bits(a) | varying_bits(b);
  const Wide ones = op == Op::And  ? a_ones & b_ones
                    : op == Op::Or ? a_ones | b_ones
                                   : (a_ones ^ b_ones) & ~either_varies;
  const Wide may = op == Op::And ? a_may & b_may : op == Op::Or ? a_may | b_may : ones | either_varies;
  return (ones < 0) == (may < 0) ? Interval{ones, may, bits} : Interval::any(bits);
}

Interval shift(Op op, const Interval& a, const Interval& amount, uint8_t bits) {
  const Wide most = op == Op::Shl ? std::min<Wide>(bits, 63) : bits;
  if (op == Op::Shl && amount.high >= bits) return amount.low >= bits ? Interval::of(0, bits) : Interval::any(bits);
  return over_corners(a, amount, bits, [&](Wide x, Wide by) {
    return op == Op::Shl ? x * power(std::min(by, most)) : x >> std::min(by, most);
  });
}

}  // namespace

Interval Interval::any(uint8_t bits) {
  return bits == 1 ? Interval{0, 1, 1} : Interval{-power(bits - 1), power(bits - 1) - 1, bits};
}

Interval Interval::of(Wide low, Wide high, uint8_t bits) {
  const Wide lowest = any(bits).low;
  const Wide turns = (low - lowest) >> bits;
  if (turns != (high - lowest) >> bits) return any(bits);
  return {low - turns * power(bits), high - turns * power(bits), bits};
}

Interval apply(Op op, uint8_t bits, bool is_signed, const Interval& a, const Interval& b, const Interval& c) {
  const Interval x = read_as(a, is_signed);
  const Interval y = read_as(b, is_signed);
  switch (op) {
    case Op::Resize:
      return bits <= a.bits ? Interval::of(a.low, a.high, bits) : Interval::of(x.low, x.high, bits);
    case Op::Add:
      return Interval::of(a.low + b.low, a.high + b.high, bits);
    case Op::Sub:
      return Interval::of(a.low - b.high, a.high - b.low, bits);
    case Op::Mul:
      return over_corners(a, b, bits, [](Wide p, Wide q) { return p * q; });
    case Op::MulHigh:
      return multiply_high(x, y, bits);
    case Op::Div:
      return may_be_zero(y) ? Interval::any(bits) : over_corners(x, y, bits, [](Wide p, Wide q) { return p / q; });
    case Op::Rem:
      return remainder(x, y, bits);
    case Op::Min:
      return Interval::of(std::min(x.low, y.low), std::min(x.high, y.high), bits);
    case Op::Max:
      return Interval::of(std::max(x.low, y.low), std::max(x.high, y.high), bits);
    case Op::And:
    case Op::Or:
    case Op::Xor:
      return bitwise(op, a, b, bits);
    case Op::Shl:
      return shift(op, a, read_as(b, false), bits);
    case Op::Shr:
      return shift(op, x, read_as(b, false), bits);
    case Op::Less:
      return truth(x.high < y.low, x.low >= y.high);
    case Op::Equal:
      return truth(a.is_point() && b.is(a.low), a.high < b.low || b.high < a.low);
    case Op::Select:
      if (a.is_point()) return a.low ? b : c;
      return {std::min(b.low, c.low), std::max(b.high, c.high), bits};
    default:
      return Interval::any(bits);
  }
}

}  // namespace cuvet::ptx
