// Logic, shifts and bit fields.
#include <algorithm>

#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {
namespace {

constexpr uint64_t low_bits(uint32_t count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

// Only the low byte of a position or length counts.
constexpr uint32_t kFieldMask = 0xFF;

Value extract_field(Decoder& d, Type type) {
  const Operation extract = scalar([](uint64_t value, uint32_t position, uint32_t length, uint32_t is_signed) {
    position &= kFieldMask;
    length &= kFieldMask;
    if (length == 0) return uint64_t{0};
    if (is_signed == 0) return position < 64 ? value >> position & low_bits(length) : 0;
    const uint64_t field = static_cast<int64_t>(value) >> std::min(position, 63U);
    const uint32_t spare = 64 - std::min(length, 64U);
    return static_cast<uint64_t>(static_cast<int64_t>(field << spare) >> spare);
  });
  const Value value = d.source(1, type), position = d.source(2, Type::U32), length = d.source(3, Type::U32);
  if (type == Type::U32) {
    return d.apply(vectorised([](uint32_t a, uint32_t from, uint32_t count) {
                     const uint32_t field = (from & kFieldMask) < 32 ? a >> from % 32 : 0;
                     return (count & kFieldMask) < 32 ? field & ~(~0U << count % 32) : field;
                   }),
                   {value, position, length});
  }
  const Value wide = resize(d, value, Width::Wide, ptx::is_signed(type));
  return resize(d, d.apply(extract, {wide, position, length, constant(ptx::is_signed(type))}), value.width);
}

Value insert_field(Decoder& d, Type type) {
  const Value position = bit_and(d, d.source(3, Type::U32), constant(kFieldMask));
  const Value length = bit_and(d, d.source(4, Type::U32), constant(kFieldMask));
  const Value mask = shift_left(d, bit_not(d, shift_left(d, constant(UINT64_MAX, width_of(type)), length)), position);
  return bit_or(d, bit_and(d, shift_left(d, d.source(1, type), position), mask),
                bit_and(d, d.source(2, type), bit_not(d, mask)));
}

Value find_top_bit(Decoder& d, Type type) {
  const Operation find = scalar([](uint64_t value, uint32_t is_signed, uint32_t flip) -> uint32_t {
    if (is_signed != 0 && static_cast<int64_t>(value) < 0) value = ~value;
    return value == 0 ? UINT32_MAX : (std::bit_width(value) - 1) ^ flip;
  });
  const uint32_t flip = d.take("shiftamt") ? 8 * ptx::size_of(type) - 1 : 0;
  return d.apply(find, {resize(d, d.source(1, type), Width::Wide, ptx::is_signed(type)), constant(ptx::is_signed(type)),
                        constant(flip)});
}

uint32_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  if (base >= 32) return UINT32_MAX;
  if (offset == 0) return (mask >> base & 1) != 0 ? base : UINT32_MAX;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return UINT32_MAX;
}

template <typename T>
T reversed(T value) {
  // Swaps neighbouring bits, then pairs, and so on.
  const auto swap = [&](unsigned bits) {
    const T mask = ~T{0} / ((T{1} << bits) + 1);
    value = (value & mask) << bits | (value >> bits & mask);
  };

#pragma GCC unroll 6
  for (unsigned level = 0; level < (sizeof(T) == 8 ? 6 : 5); ++level) swap(1U << level);
  return value;
}

// Each named mode is four fixed selectors, of which the low two bits of the operand pick one.
Value permute(Decoder& d) {
  constexpr std::array<uint64_t, 6> kModes = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                              0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  Value selectors = d.source(3, Type::B32);
  if (const std::optional<unsigned> mode = d.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    const Value shift = shift_left(d, bit_and(d, selectors, constant(3)), constant(4));
    selectors = resize(d, shift_right(d, constant(kModes[*mode], Width::Wide), shift), Width::Word);
  }
  const Operation pick = vectorised([](uint32_t a, uint32_t b, uint32_t c) {
    const auto byte = [&](unsigned i) {
      const uint32_t selector = c >> 4 * i;
      const uint32_t value = ((selector & 4) != 0 ? b : a) >> 8 * (selector & 3) & 0xFF;
      return ((selector & 8) != 0 ? (value >> 7) * 0xFF : value) << 8 * i;
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
  });
  return d.apply(pick, {d.source(1, Type::B32), d.source(2, Type::B32), selectors});
}

Value look_up(Decoder& d) {
  const Operation lop3 = vectorised([](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    const auto choose = [](uint32_t by, uint32_t set, uint32_t clear) { return (by & set) | (~by & clear); };
    const auto by_c = [&](unsigned row) { return choose(c, -(table >> (row + 1) & 1), -(table >> row & 1)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
  });
  return d.apply(lop3,
                 {d.source(1, Type::B32), d.source(2, Type::B32), d.source(3, Type::B32), d.source(4, Type::B32)});
}

// A count of bits that .clamp limits to 32 and .wrap takes modulo 32.
Value bit_count(Decoder& d, size_t index, bool wraps) {
  const Value count = d.source(index, Type::U32);
  return wraps ? bit_and(d, count, constant(31)) : minimum(d, Type::U32, count, constant(32));
}

bool take_wrap(Decoder& d) { return d.require_one_of({"clamp", "wrap"}) == 1; }

Value funnel_shift(Decoder& d) {
  const bool is_left = d.require_one_of({"r", "l"}) == 1;
  const Operation funnel = vectorised([](uint32_t low, uint32_t high, uint32_t count) {
    return count == 0 ? low : count >= 32 ? high : low >> count % 32 | high << -count % 32;
  });
  Value count = bit_count(d, 3, take_wrap(d));
  if (is_left) count = add(d, bit_not(d, count), constant(33));
  return d.apply(funnel, {d.source(1, Type::B32), d.source(2, Type::B32), count});
}

Value ones(Decoder& d, Value count) { return bit_not(d, shift_left(d, constant(UINT32_MAX), count)); }

Value extend_field(Decoder& d, Type type) {
  const Value count = bit_count(d, 2, take_wrap(d));
  const Value spare = add(d, bit_not(d, count), constant(33));
  return shift_right(d, shift_left(d, d.source(1, type), spare), spare, type == Type::S32);
}

Value compute(Decoder& d, Type type) {
  Decoder::require(type != Type::B128);
  const Width width = width_of(type);
  switch (d.opcode()) {
    case Opcode::And:
      return bit_and(d, d.source(1, type), d.source(2, type));
    case Opcode::Or:
      return bit_or(d, d.source(1, type), d.source(2, type));
    case Opcode::Xor:
      return bit_xor(d, d.source(1, type), d.source(2, type));
    case Opcode::Not:
      return bit_not(d, d.source(1, type));
    case Opcode::Cnot:
      return resize(d, to_word(d, equal(d, d.extended_source(1, type), constant(0))), width);
    case Opcode::Shl:
      return shift_left(d, d.source(1, type), d.source(2, Type::U32));
    case Opcode::Shr:
      return shift_right(d, d.extended_source(1, type), d.source(2, Type::U32), ptx::is_signed(type));
    case Opcode::Shf:
      return funnel_shift(d);
    case Opcode::Popc:
      return d.apply(on_bits(width, [](auto a) { return std::popcount(a); }), {d.source(1, type)});
    case Opcode::Clz:
      return d.apply(on_bits(width, [](auto a) { return std::countl_zero(a); }), {d.source(1, type)});
    case Opcode::Brev:
      return d.apply(on_bits(width, [](auto a) { return reversed(a); }), {d.source(1, type)});
    case Opcode::Bfind:
      return find_top_bit(d, type);
    case Opcode::Fns:
      return d.apply(
          scalar([](uint32_t mask, uint32_t base, int32_t offset) { return find_nth_set(mask, base, offset); }),
          {d.source(1, type), d.source(2, type), d.source(3, type)});
    case Opcode::Bfe:
      return extract_field(d, type);
    case Opcode::Bfi:
      return insert_field(d, type);
    case Opcode::Bmsk: {
      const bool wraps = take_wrap(d);
      return shift_left(d, ones(d, bit_count(d, 2, wraps)), bit_count(d, 1, wraps));
    }
    case Opcode::Szext:
      return extend_field(d, type);
    case Opcode::Prmt:
      return permute(d);
    default:
      return look_up(d);
  }
}

}  // namespace

bool decode_bits(Decoder& d) {
  using enum Opcode;
  if (!d.is_one_of(
          {And, Or, Xor, Not, Cnot, Shl, Shr, Shf, Popc, Clz, Brev, Bfind, Fns, Bfe, Bfi, Bmsk, Szext, Prmt, Lop3}))
    return false;
  d.result(compute(d, d.take_type()));
  return true;
}

}  // namespace cuvet::cpu
