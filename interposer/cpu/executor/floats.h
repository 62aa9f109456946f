// What the floating-point instructions share: formats, rounding, and the GPU's NaNs.
#pragma once

#include <algorithm>
#include <cmath>

#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {

// The first four are in the order of the processor's rounding control.
enum Rounding : uint8_t { kNearest, kDown, kUp, kTowardZero, kNearestAway };

std::optional<Rounding> take_rounding(Decoder& d);
// Makes an operation that rounds to nearest round as asked, and perhaps take subnormals for zero.
Operation with_rounding(Operation operation, Rounding rounding, bool flushes = false);

inline constexpr uint32_t kCanonicalNan = 0x7FFFFFFF;

// A GPU gives one NaN for every single-precision result that is not a number. In double precision it passes on the
// first of `operands` that is NaN, made quiet.
template <typename... Operands>
float canonical(float value, Operands...) {
  return std::isnan(value) ? std::bit_cast<float>(kCanonicalNan) : value;
}
inline double canonical(double value) { return value; }
template <typename... Operands>
double canonical(double value, double first, Operands... operands) {
  const double otherwise = canonical(value, operands...);
  return std::isnan(first) ? std::bit_cast<double>(std::bit_cast<uint64_t>(first) | uint64_t{1} << 51) : otherwise;
}

inline float flushed(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits);
}

// A result that can be rounded once more, to at least two bits fewer, as if it had not been rounded.
template <typename T>
float rounded_to_odd(T exact) {
  const auto nearest = static_cast<float>(exact);
  const T back = nearest;
  const uint32_t toward_zero = std::bit_cast<uint32_t>(nearest) - (std::abs(back) > std::abs(exact));
  return std::bit_cast<float>(toward_zero | (back < exact || back > exact));
}

// A format narrower than float, held in the low bits of a word.
template <uint32_t ExponentBits, uint32_t FractionBits, bool HasInfinity = true>
struct SmallFloat {
  static constexpr uint32_t kSignShift = ExponentBits + FractionBits;
  static constexpr uint32_t kNan = (1U << kSignShift) - 1;
  static constexpr uint32_t kOverflow = HasInfinity ? kNan >> FractionBits << FractionBits : kNan;
  static constexpr uint32_t kBiasGap = 128 - (1U << (ExponentBits - 1));

  static float widen(uint32_t bits) {
    const uint32_t magnitude = bits & kNan, shifted = magnitude << (23 - FractionBits);
    const float finite = std::bit_cast<float>(shifted) * std::bit_cast<float>((127 + kBiasGap) << 23);
    const uint32_t wide = magnitude >= kOverflow ? shifted | 0x7F800000 : std::bit_cast<uint32_t>(finite);
    return std::bit_cast<float>(wide | bits >> kSignShift << 31);
  }

  static uint32_t narrow(float value, uint32_t rounding = kNearest, bool stays_finite = false) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t sign = bits >> 31, magnitude = bits & 0x7FFFFFFF;
    // Below the format's normal range, the significand moves further right.
    const uint32_t exponent = std::min(std::max(magnitude >> 23, 1U), kBiasGap + 1);
    const uint32_t significand = magnitude - ((exponent - 1) << 23);
    const uint32_t shift = std::min(23 - FractionBits + kBiasGap + 1 - exponent, 31U);
    const uint32_t dropped = ~(~0U << shift);
    const uint32_t to_even = dropped / 2 + (significand >> shift & 1);
    const uint32_t directed = rounding == kUp - sign ? dropped : 0;
    const uint32_t increment = rounding == kNearest ? to_even : rounding == kNearestAway ? dropped / 2 + 1 : directed;
    const bool overflows = !stays_finite && (increment != 0 || magnitude == 0x7F800000);
    const uint32_t rounded = std::min((significand + increment) >> shift, kOverflow - !overflows);
    return magnitude > 0x7F800000 ? kNan : rounded | sign << kSignShift;
  }
};

using Half = SmallFloat<5, 10>;
using Bfloat16 = SmallFloat<8, 7>;

// The element type of .f16x2 and its kin; otherwise the type itself.
Type element_type(Type type);
inline bool is_pair(Type type) { return element_type(type) != type; }
inline bool is_small_float(Type type) { return element_type(type) == Type::F16 || element_type(type) == Type::Bf16; }

// Replaces a subnormal of `type` by zero. A double is left alone.
Value flush(Decoder& d, Value value, Type type);
// Exactly, from a small format to float; a float or double is left alone.
Value widen(Decoder& d, Value value, Type type);
// From float to a small format; a float or double is left alone.
Value narrow(Decoder& d, Value value, Type type, Rounding rounding = kNearest, bool stays_finite = false);
// Whether either is NaN.
Value compare_unordered(Decoder& d, Value a, Value b);
// Into [0, 1], with 0 for NaN.
Value saturate(Decoder& d, Value value);
// A float that is 0 where it was negative.
Value rectify(Decoder& d, Value value);
// The given element of an operand, as a float or double.
Value float_source(Decoder& d, size_t index, Type type, unsigned element, bool flushes);

}  // namespace cuvet::cpu
