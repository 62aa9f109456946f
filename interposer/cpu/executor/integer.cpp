// Integer arithmetic.
#include <algorithm>

#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {
namespace {

enum Part : uint8_t { kLow, kHigh, kWhole };

Value subtract(Decoder& d, Value a, Value b) {
  return d.apply(on_bits(a.width, [](auto x, auto y) { return x - y; }), {a, b});
}

Value negate(Decoder& d, Value a) { return subtract(d, constant(0, a.width), a); }

Value saturating_sum(Decoder& d, Value a, Value b, bool subtracts = false) {
  const Operation sum = scalar([](int32_t x, int32_t y, int32_t sign) {
    return static_cast<int32_t>(std::clamp<int64_t>(x + int64_t{y} * sign, INT32_MIN, INT32_MAX));
  });
  return d.apply(sum, {a, b, constant(subtracts ? -1 : 1)});
}

// a + b, with the carry flag as .cc and the instruction's final "c" ask. The flag of a subtraction is that of a + ~b
// + 1.
Value sum_with_carry(Decoder& d, Value a, Value b, bool reads_carry, bool subtracts = false) {
  const Value carry = reads_carry ? resize(d, d.carry(), a.width) : constant(subtracts ? 1 : 0, a.width);
  if (subtracts) b = bit_not(d, b);
  const Value sum = add(d, add(d, a, b), carry);
  if (d.take("cc")) {
    const auto carry_out = [](auto x, auto y, auto total) -> uint32_t {
      return ((x & y) | ((x | y) & ~total)) >> (8 * sizeof x - 1);
    };
    d.assign(d.carry(), d.apply(on_bits(a.width, carry_out), {a, b, sum}));
  }
  return sum;
}

Value sum(Decoder& d, Value a, Value b, bool subtracts) {
  const bool reads_carry = d.opcode() == Opcode::Addc || d.opcode() == Opcode::Subc || d.opcode() == Opcode::Madc;
  if (reads_carry || d.instruction().has("cc")) return sum_with_carry(d, a, b, reads_carry, subtracts);
  if (d.take("sat")) return saturating_sum(d, a, b, subtracts);
  return subtracts ? subtract(d, a, b) : add(d, a, b);
}

Value low_product(Decoder& d, Value a, Value b) {
  return d.apply(on_bits(a.width, [](auto x, auto y) { return x * y; }), {a, b});
}

Value wide_product(Decoder& d, Value a, Value b, bool is_signed) {
  if (is_signed) return d.apply(vectorised([](int32_t x, int32_t y) { return int64_t{x} * y; }), {a, b});
  return d.apply(vectorised([](uint32_t x, uint32_t y) { return uint64_t{x} * y; }), {a, b});
}

Value product(Decoder& d, Type type, unsigned part) {
  if (part == kLow) return low_product(d, d.source(1, type), d.source(2, type));
  const Value a = d.extended_source(1, type), b = d.extended_source(2, type);
  const uint32_t bits = 8 * ptx::size_of(type);
  if (bits == 64) {
    Decoder::require(part == kHigh);
    if (type == Type::S64)
      return d.apply(scalar([](int64_t x, int64_t y) -> int64_t { return __int128_t{x} * y >> 64; }), {a, b});
    return d.apply(scalar([](uint64_t x, uint64_t y) -> uint64_t { return __uint128_t{x} * y >> 64; }), {a, b});
  }
  const Value whole = bits == 32 ? wide_product(d, a, b, type == Type::S32) : low_product(d, a, b);
  return part == kHigh ? unpack(d, whole, 1, bits) : whole;
}

Value multiply_add(Decoder& d, Type type) {
  const unsigned part = d.require_one_of({"lo", "hi", "wide"});
  if (part == kLow && d.opcode() == Opcode::Mad && !d.instruction().has("cc")) {
    return d.apply(on_bits(width_of(type), [](auto x, auto y, auto z) { return x * y + z; }),
                   {d.source(1, type), d.source(2, type), d.source(3, type)});
  }
  const Value left = product(d, type, part);
  return sum(d, left, d.source(3, left.width == Width::Wide ? Type::B64 : Type::B32), false);
}

Value product24(Decoder& d, Type type) {
  const auto narrowed = [&](size_t index) {
    return shift_right(d, shift_left(d, d.source(index, type), constant(8)), constant(8), type == Type::S32);
  };
  const Value whole = wide_product(d, narrowed(1), narrowed(2), type == Type::S32);
  return unpack(d, whole, d.require_one_of({"lo", "hi"}), 16);
}

// A double holds the quotient of two words well enough, and unlike an integer it divides in vectors without trapping.
Value quotient(Decoder& d, Type type, Value a, Value b) {
  if (type == Type::S64) {
    return d.apply(scalar([](int64_t x, int64_t y) -> int64_t {
                     return y == 0 ? -1 : y == -1 ? -static_cast<uint64_t>(x) : x / y;
                   }),
                   {a, b});
  }
  if (type == Type::U64)
    return d.apply(scalar([](uint64_t x, uint64_t y) { return y == 0 ? UINT64_MAX : x / y; }), {a, b});
  if (ptx::is_signed(type)) {
    return d.apply(vectorised([](int32_t x, int32_t y) {
                     const double exact = y == 0 ? -1.0 : static_cast<double>(x) / y;
                     return static_cast<int32_t>(exact > INT32_MAX ? INT32_MIN : exact);
                   }),
                   {a, b});
  }
  return d.apply(vectorised([](uint32_t x, uint32_t y) {
                   return static_cast<uint32_t>(y == 0 ? UINT32_MAX : static_cast<double>(x) / y);
                 }),
                 {a, b});
}

Value divide(Decoder& d, Type type) {
  const Value a = d.extended_source(1, type), b = d.extended_source(2, type);
  const Value whole = quotient(d, type, a, b);
  if (d.opcode() == Opcode::Div) return whole;
  return d.apply(on_bits(a.width, [](auto x, auto y, auto q) { return y == 0 ? ~y : x - q * y; }), {a, b, whole});
}

Value extreme(Decoder& d, Type type, Value a, Value b, bool clamps) {
  a = extend(d, a, type);
  b = extend(d, b, type);
  const Value value = d.opcode() == Opcode::Min ? minimum(d, type, a, b) : maximum(d, type, a, b);
  return clamps ? maximum(d, type, value, constant(0)) : value;
}

Value on_halves(Decoder& d, Type type) {
  const Type half = type == Type::S16x2 ? Type::S16 : Type::U16;
  Decoder::require(d.opcode() == Opcode::Add || d.opcode() == Opcode::Min || d.opcode() == Opcode::Max);
  const bool clamps = d.take("relu");
  const auto compute = [&](unsigned part) {
    const Value a = unpack(d, d.source(1, type), part, 16), b = unpack(d, d.source(2, type), part, 16);
    return d.opcode() == Opcode::Add ? add(d, a, b) : extreme(d, half, a, b, clamps);
  };
  return pack(d, compute(0), compute(1), 16);
}

Value dot_product(Decoder& d, Type a_type) {
  const bool is_b_signed = d.take_type() == Type::S32, is_a_signed = a_type == Type::S32;
  const unsigned count = d.opcode() == Opcode::Dp4a ? 4 : 2;
  const unsigned first = count == 2 ? 2 * d.require_one_of({"lo", "hi"}) : 0;
  const Type a_part = count == 4 ? (is_a_signed ? Type::S8 : Type::U8) : (is_a_signed ? Type::S16 : Type::U16);
  Value total = d.source(3, Type::B32);
  for (unsigned i = 0; i < count; ++i) {
    const Value a = extend(d, unpack(d, d.source(1, Type::B32), i, 32 / count), a_part);
    const Value b = extend(d, unpack(d, d.source(2, Type::B32), first + i, 8), is_b_signed ? Type::S8 : Type::U8);
    total = add(d, total, low_product(d, a, b));
  }
  return total;
}

// The video instructions that act on each byte or half of a word, without selectors.
std::optional<Value> on_parts(Decoder& d) {
  constexpr std::array<std::string_view, 5> kNames{"vadd", "vsub", "vabsdiff", "vmin", "vmax"};
  const std::string_view name = d.instruction().name();
  const size_t action = std::find(kNames.begin(), kNames.end(), name.substr(0, name.size() - 1)) - kNames.begin();
  if (action == kNames.size() || (name.back() != '2' && name.back() != '4')) return std::nullopt;
  const unsigned count = name.back() - '0', bits = 32 / count;
  const auto take_part_type = [&] {
    return d.take_type() == Type::S32 ? (count == 4 ? Type::S8 : Type::S16) : count == 4 ? Type::U8 : Type::U16;
  };
  const Type to = take_part_type(), a_type = take_part_type(), b_type = take_part_type();
  const bool saturates = d.take("sat");
  std::vector<Value> parts;
  for (unsigned i = 0; i < count; ++i) {
    const Value a = extend(d, unpack(d, d.source(1, Type::B32), i, bits), a_type);
    const Value b = extend(d, unpack(d, d.source(2, Type::B32), i, bits), b_type);
    const Value lesser = minimum(d, Type::S32, a, b), greater = maximum(d, Type::S32, a, b);
    const Value part =
        std::array{add(d, a, b), subtract(d, a, b), subtract(d, greater, lesser), lesser, greater}[action];
    parts.push_back(saturates ? clamp_integer(d, part, Type::S32, to) : part);
  }
  if (!d.take("add")) return pack(d, parts, bits);
  Value total = d.source(3, Type::B32);
  for (const Value part : parts) total = add(d, total, part);
  return total;
}

Value compute(Decoder& d, Type type) {
  if (type == Type::S16x2 || type == Type::U16x2) return on_halves(d, type);
  Decoder::require(ptx::is_integer(type) && type != Type::B128);
  switch (d.opcode()) {
    case Opcode::Add:
    case Opcode::Addc:
      return sum(d, d.source(1, type), d.source(2, type), false);
    case Opcode::Sub:
    case Opcode::Subc:
      return sum(d, d.source(1, type), d.source(2, type), true);
    case Opcode::Mul:
      return product(d, type, d.require_one_of({"lo", "hi", "wide"}));
    case Opcode::Mad:
    case Opcode::Madc:
      return multiply_add(d, type);
    case Opcode::Mul24:
      return product24(d, type);
    case Opcode::Mad24:
      return sum(d, product24(d, type), d.source(3, type), false);
    case Opcode::Div:
    case Opcode::Rem:
      return divide(d, type);
    case Opcode::Neg:
      return negate(d, d.source(1, type));
    case Opcode::Abs: {
      const Value a = d.extended_source(1, type);
      return maximum(d, type, a, negate(d, a));
    }
    case Opcode::Min:
    case Opcode::Max:
      return extreme(d, type, d.source(1, type), d.source(2, type), d.take("relu"));
    case Opcode::Sad: {
      const Value a = d.extended_source(1, type), b = d.extended_source(2, type);
      return add(d, d.source(3, type), subtract(d, maximum(d, type, a, b), minimum(d, type, a, b)));
    }
    default:
      return dot_product(d, type);
  }
}

}  // namespace

bool decode_integer(Decoder& d) {
  using enum Opcode;
  if (d.opcode() == Other) {
    const std::optional<Value> value = on_parts(d);
    if (value) d.result(*value);
    return value.has_value();
  }
  if (!d.is_one_of({Add, Addc, Sub, Subc, Mul, Mad, Madc, Mul24, Mad24, Div, Rem, Neg, Abs, Min, Max, Sad, Dp2a, Dp4a}))
    return false;
  d.result(compute(d, d.take_type()));
  return true;
}

}  // namespace cuvet::cpu
