#include "interposer/cpu/executor/operations.h"

#include <algorithm>

namespace cuvet::cpu {
namespace {

template <typename Function>
Value logic(Decoder& d, Value a, Value b, Function function) {
  if (a.width != Width::Predicate) return d.apply(on_bits(a.width, function), {a, b});
  const Handler run =
      scalar_handler([](Step step) { step.set_predicate(0, Function{}(*step.in<Lanes>(1), *step.in<Lanes>(2))); });
  return d.apply({run, Width::Predicate, {Width::Predicate, Width::Predicate}}, {a, b});
}

template <typename T>
Operation left_shift() {
  return vectorised([](T value, uint32_t count) -> T {
    constexpr T kBits = 8 * sizeof(T);
    return T{count} < kBits ? value << (T{count} % kBits) : 0;
  });
}

template <typename T>
Operation right_shift() {
  return vectorised([](T value, uint32_t count) -> T {
    using Count = std::make_unsigned_t<T>;
    constexpr Count kBits = 8 * sizeof(T);
    if constexpr (std::is_signed_v<T>) return value >> std::min(Count{count}, kBits - 1);
    return Count{count} < kBits ? value >> (Count{count} % kBits) : 0;
  });
}

template <typename T>
Operation selection() {
  const Handler run = vector_handler([](auto set, Step step) {
    LaneArray<T> values;
    set.blend(values.data(), step.in<T>(2), step.in<T>(3), *step.in<Lanes>(1));
    write_lanes(set, step.out<T>(0), values.data(), step.lanes);
  });
  return {run, kWidthOf<T>, {Width::Predicate, kWidthOf<T>, kWidthOf<T>}};
}

uint64_t largest(Type type) { return UINT64_MAX >> (64 - 8 * ptx::size_of(type) + ptx::is_signed(type)); }

bool is_zero(Value value) { return value.is_constant() && value.bits == 0; }

}  // namespace

Handler copy_handler(Width width) {
  if (width != Width::Predicate) return on_bits(width, [](auto value) { return value; }).run;
  return scalar_handler([](Step step) { step.set_predicate(0, *step.in<Lanes>(1)); });
}

Value add(Decoder& d, Value a, Value b) {
  if (is_zero(b)) return a;
  if (b.is_constant() && b.width == Width::Word) b = constant(static_cast<int32_t>(b.bits), a.width);
  return d.apply(on_bits(a.width, [](auto x, auto y) { return x + y; }), {a, b});
}

Value align_up(Decoder& d, Value value, uint64_t alignment) {
  return bit_and(d, add(d, value, constant(alignment - 1)), constant(-alignment, value.width));
}

Value bit_and(Decoder& d, Value a, Value b) {
  return logic(d, a, b, [](auto x, auto y) { return x & y; });
}
Value bit_or(Decoder& d, Value a, Value b) {
  return logic(d, a, b, [](auto x, auto y) { return x | y; });
}
Value bit_xor(Decoder& d, Value a, Value b) {
  return logic(d, a, b, [](auto x, auto y) { return x ^ y; });
}
Value bit_not(Decoder& d, Value a) { return bit_xor(d, a, constant(~uint64_t{0}, a.width)); }

Value shift_left(Decoder& d, Value value, Value count) {
  if (is_zero(count)) return value;
  return d.apply(value.width == Width::Wide ? left_shift<uint64_t>() : left_shift<uint32_t>(), {value, count});
}

Value shift_right(Decoder& d, Value value, Value count, bool is_signed) {
  if (is_zero(count)) return value;
  if (value.width == Width::Wide)
    return d.apply(is_signed ? right_shift<int64_t>() : right_shift<uint64_t>(), {value, count});
  return d.apply(is_signed ? right_shift<int32_t>() : right_shift<uint32_t>(), {value, count});
}

Value equal(Decoder& d, Value a, Value b, bool negate) {
  const Operation operation = on_bits(a.width, [](auto x, auto y) { return x == y; });
  return d.apply(negate ? negated(operation) : operation, {a, b});
}

Value less(Decoder& d, Type type, Value a, Value b, bool negate) {
  const Operation operation = on_integers(type, [](auto x, auto y) { return x < y; });
  return d.apply(negate ? negated(operation) : operation, {a, b});
}

Value minimum(Decoder& d, Type type, Value a, Value b) {
  return d.apply(on_integers(type, [](auto x, auto y) { return x < y ? x : y; }), {a, b});
}

Value maximum(Decoder& d, Type type, Value a, Value b) {
  return d.apply(on_integers(type, [](auto x, auto y) { return x < y ? y : x; }), {a, b});
}

Value clamp_integer(Decoder& d, Value value, Type from, Type to) {
  if (ptx::is_signed(from) && (!ptx::is_signed(to) || ptx::size_of(to) < ptx::size_of(from))) {
    value = maximum(d, from, value, constant(ptx::is_signed(to) ? ~largest(to) : 0, value.width));
  }
  return largest(to) < largest(from) ? minimum(d, from, value, constant(largest(to), value.width)) : value;
}

Value select(Decoder& d, Value predicate, Value chosen, Value other) {
  return d.apply(chosen.width == Width::Wide ? selection<uint64_t>() : selection<uint32_t>(),
                 {predicate, chosen, other});
}

Value resize(Decoder& d, Value value, Width width, bool is_signed) {
  if (value.width == width) return value;
  if (width == Width::Word) return d.apply(vectorised([](uint64_t a) { return static_cast<uint32_t>(a); }), {value});
  if (is_signed) return d.apply(vectorised([](int32_t a) { return int64_t{a}; }), {value});
  return d.apply(vectorised([](uint32_t a) { return uint64_t{a}; }), {value});
}

Value extend(Decoder& d, Value value, Type type) {
  const uint32_t bits = 8 * ptx::size_of(type);
  if (bits >= 32 || type == Type::Pred) return value;
  if (!ptx::is_signed(type)) return bit_and(d, value, constant((1U << bits) - 1));
  return d.apply(
      vectorised([](uint32_t a, uint32_t spare) { return static_cast<int32_t>(a << spare % 32) >> spare % 32; }),
      {value, constant(32 - bits)});
}

Value pack(Decoder& d, std::span<const Value> parts, unsigned bits) {
  if (parts.size() == 1) return parts[0];
  const size_t half = parts.size() / 2;
  const Value low = pack(d, parts.first(half), bits), high = pack(d, parts.subspan(half), bits);
  if (half * bits == 32)
    return d.apply(vectorised([](uint32_t a, uint32_t b) { return a | uint64_t{b} << 32; }), {low, high});
  return d.apply(
      vectorised([](uint32_t a, uint32_t b, uint32_t shift) { return (a & ~(~0U << shift % 32)) | b << shift % 32; }),
      {low, high, constant(half * bits)});
}

Value unpack(Decoder& d, Value packed, unsigned part, unsigned bits) {
  return resize(d, shift_right(d, packed, constant(part * bits)), Width::Word);
}

}  // namespace cuvet::cpu
