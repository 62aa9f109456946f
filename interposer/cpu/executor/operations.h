// Operations that several families of instructions are built from. Each acts at the width of its first value.
#pragma once

#include "interposer/cpu/executor/decoder.h"

namespace cuvet::cpu {

// The instance for T of a generic lambda that takes one, two or three values.
template <typename T, typename Function>
Operation typed(Function) {
  if constexpr (std::is_invocable_v<Function, T>) {
    return vectorised([](T a) { return Function{}(a); });
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    return vectorised([](T a, T b) { return Function{}(a, b); });
  } else {
    return vectorised([](T a, T b, T c) { return Function{}(a, b, c); });
  }
}

template <typename Function>
Operation on_bits(Width width, Function function) {
  return width == Width::Wide ? typed<uint64_t>(function) : typed<uint32_t>(function);
}

template <typename Function>
Operation on_integers(Type type, Function function) {
  if (!ptx::is_signed(type)) return on_bits(width_of(type), function);
  return type == Type::S64 ? typed<int64_t>(function) : typed<int32_t>(function);
}

template <typename Function>
Operation on_floats(Width width, Function function) {
  return width == Width::Wide ? typed<double>(function) : typed<float>(function);
}

Handler copy_handler(Width width);

Value add(Decoder& d, Value a, Value b);
Value align_up(Decoder& d, Value value, uint64_t alignment);
// These four also take predicates.
Value bit_and(Decoder& d, Value a, Value b);
Value bit_or(Decoder& d, Value a, Value b);
Value bit_xor(Decoder& d, Value a, Value b);
Value bit_not(Decoder& d, Value a);
// The count is a word, and may exceed the width.
Value shift_left(Decoder& d, Value value, Value count);
Value shift_right(Decoder& d, Value value, Value count, bool is_signed = false);
Value equal(Decoder& d, Value a, Value b, bool negate = false);
Value less(Decoder& d, Type type, Value a, Value b, bool negate = false);
Value minimum(Decoder& d, Type type, Value a, Value b);
Value maximum(Decoder& d, Type type, Value a, Value b);
// Into the range of `to`. The value is extended, and of type `from`.
Value clamp_integer(Decoder& d, Value value, Type from, Type to);
Value select(Decoder& d, Value predicate, Value chosen, Value other);
inline Value is_nonzero(Decoder& d, Value value) { return equal(d, value, constant(0), true); }
inline Value to_word(Decoder& d, Value predicate) { return select(d, predicate, constant(1), constant(0)); }

// Between words and wide values.
Value resize(Decoder& d, Value value, Width width, bool is_signed = false);
// Fills the word above an 8-bit or 16-bit value, with its sign if it has one.
Value extend(Decoder& d, Value value, Type type);
// Joins parts of `bits` bits each, lowest first.
Value pack(Decoder& d, std::span<const Value> parts, unsigned bits);
inline Value pack(Decoder& d, Value low, Value high, unsigned bits) { return pack(d, std::array{low, high}, bits); }
// A word with that part in its low bits.
Value unpack(Decoder& d, Value packed, unsigned part, unsigned bits);

}  // namespace cuvet::cpu
