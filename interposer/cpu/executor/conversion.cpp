// cvt.
#include <limits>

#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

// Calls `make` with a value of the C++ type that holds an integer of `type` in a slot.
template <typename Make>
Operation for_integer(Type type, Make make) {
  if (width_of(type) == Width::Wide) return ptx::is_signed(type) ? make(int64_t{}) : make(uint64_t{});
  return ptx::is_signed(type) ? make(int32_t{}) : make(uint32_t{});
}

Value between_integers(Decoder& d, Type to, Type from) {
  const bool saturates = d.take("sat");
  Value value = d.source(1, from);
  if (saturates || ptx::size_of(to) > ptx::size_of(from)) value = extend(d, value, from);
  if (saturates) value = clamp_integer(d, value, from, to);
  return resize(d, value, width_of(to), ptx::is_signed(from));
}

Value round_to_integer(Decoder& d, Value value, Rounding rounding) {
  const Width width = value.width;
  return d.apply(rounding == kNearest ? on_floats(width, [](auto a) { return canonical(std::nearbyint(a), a); })
                 : rounding == kDown  ? on_floats(width, [](auto a) { return canonical(std::floor(a), a); })
                 : rounding == kUp    ? on_floats(width, [](auto a) { return canonical(std::ceil(a), a); })
                                      : on_floats(width, [](auto a) { return canonical(std::trunc(a), a); }),
                 {value});
}

std::optional<Rounding> take_integer_rounding(Decoder& d) {
  const std::optional<unsigned> taken = d.take_one_of({"rni", "rmi", "rpi", "rzi"});
  return taken ? std::optional(static_cast<Rounding>(*taken)) : std::nullopt;
}

template <typename Integer, typename Float>
Integer truncated(Float value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr Float kLowest = Limits::min(), kTooLarge = Float{2} * (Integer{1} << (Limits::digits - 1));
  constexpr Integer kForNan = sizeof(Integer) == 8 || sizeof(Float) == 8 ? Integer{1} << (8 * sizeof(Integer) - 1) : 0;
  const Float low = value > kLowest ? value : kLowest;
  const auto inside = static_cast<Integer>(low < kTooLarge ? low : 0);
  return std::isnan(value) ? kForNan : low < kTooLarge ? inside : Limits::max();
}

Value is_nan(Decoder& d, Value value) { return compare_unordered(d, value, value); }

Value float_to_integer(Decoder& d, Type to, Type from) {
  const std::optional<Rounding> rounding = take_integer_rounding(d);
  if (!rounding) Decoder::refuse();
  d.take("sat");
  Value value = float_source(d, 1, from, 0, d.take("ftz"));
  if (*rounding != kTowardZero) value = round_to_integer(d, value, *rounding);
  const Operation truncate = for_integer(to, [&]<typename Integer>(Integer) {
    return on_floats(value.width, [](auto a) { return truncated<Integer>(a); });
  });
  const Value whole = d.apply(truncate, {value});
  if (ptx::size_of(to) >= 4) return whole;
  const Value clamped = clamp_integer(d, whole, ptx::is_signed(to) ? Type::S32 : Type::U32, to);
  return from == Type::F64 ? select(d, is_nan(d, value), constant(1U << (8 * ptx::size_of(to) - 1)), clamped) : clamped;
}

// To a double, or to a float that is either final or fit to be narrowed.
Value integer_to_float(Decoder& d, Type to, Type from, Rounding rounding) {
  const Value value = d.extended_source(1, from);
  if (is_small_float(to)) {
    return d.apply(
        for_integer(from, []<typename T>(T) { return scalar([](T a) { return rounded_to_odd<long double>(a); }); }),
        {value});
  }
  const Operation convert = to == Type::F64 ? on_integers(from, [](auto a) { return static_cast<double>(a); })
                                            : on_integers(from, [](auto a) { return static_cast<float>(a); });
  const bool is_exact = ptx::size_of(from) < ptx::size_of(to);
  return d.apply(with_rounding(convert, is_exact ? kNearest : rounding), {value});
}

Value change_precision(Decoder& d, Value value, Type to, Rounding rounding) {
  if (value.width == width_of(to)) return value;
  if (to == Type::F64) return d.apply(vectorised([](float a) { return double{a}; }), {value});
  if (to == Type::F32)
    return d.apply(with_rounding(vectorised([](double a) { return static_cast<float>(a); }), rounding), {value});
  return d.apply(scalar([](double a) { return rounded_to_odd(a); }), {value});
}

// Most conversions give the canonical NaN, and these few keep part of the one that they were given.
Value keep_nan(Decoder& d, Value result, Value source, Type to, bool stays_finite) {
  const Operation kept = scalar([](uint32_t bits, uint32_t type, uint32_t finite) {
    if (static_cast<Type>(type) == Type::Tf32) return ((bits >> 13) - finite) << 13;
    return static_cast<Type>(type) == Type::Bf16 ? bits >> 16 : (bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF);
  });
  return select(d, is_nan(d, source),
                d.apply(kept, {source, constant(static_cast<uint32_t>(to)), constant(stays_finite)}), result);
}

Value to_float(Decoder& d, Type to, Type from) {
  const Rounding rounding = d.take("rna") ? kNearestAway : take_rounding(d).value_or(kNearest);
  const std::optional<Rounding> integer_rounding = take_integer_rounding(d);
  const Type target = element_type(to);
  const bool flushes = d.take("ftz") && !is_small_float(target);
  const bool saturates = d.take("sat"), rectifies = d.take("relu"), stays_finite = d.take("satfinite");
  const auto convert = [&](size_t operand, unsigned element) {
    Value value = ptx::is_integer(from) ? integer_to_float(d, target, from, rounding)
                                        : float_source(d, operand, from, element, flushes && from == Type::F32);
    if ((flushes && from == Type::F32) || (from == Type::F16 && to == Type::F32)) {
      value = d.apply(vectorised([](float a) { return canonical(a); }), {value});
    }
    if (integer_rounding) value = round_to_integer(d, value, *integer_rounding);
    value = change_precision(d, value, target, rounding);
    if (saturates) value = saturate(d, value);
    if (rectifies) value = rectify(d, value);
    if (flushes && target == Type::F32) value = flush(d, value, target);
    const Value result = narrow(d, value, target, rounding, stays_finite);
    const bool keeps_nan = rounding == kNearestAway || (from == Type::F64 && is_small_float(to));
    return keeps_nan ? keep_nan(d, result, value, to, stays_finite) : result;
  };
  if (!is_pair(to)) return convert(1, 0);
  const unsigned bits = 4 * ptx::size_of(to);
  return is_pair(from) ? pack(d, convert(1, 0), convert(1, 1), bits) : pack(d, convert(2, 0), convert(1, 0), bits);
}

Value pack_integers(Decoder& d, Type to) {
  Decoder::require(d.take("sat") && d.take_type() == Type::S32 && ptx::size_of(to) <= 2);
  const auto clamped = [&](size_t index) { return clamp_integer(d, d.source(index, Type::S32), Type::S32, to); };
  const Value pair = pack(d, clamped(2), clamped(1), 8 * ptx::size_of(to));
  return ptx::size_of(to) == 2 ? pair : pack(d, pair, d.source(3, d.take_type()), 16);
}

}  // namespace

bool decode_conversion(Decoder& d) {
  if (d.opcode() != Opcode::Cvt) return false;
  const Type to = d.take_type();
  if (d.take("pack")) {
    d.result(pack_integers(d, to));
    return true;
  }
  const Type from = d.take_type();
  Decoder::require(to != Type::B128 && from != Type::B128);
  d.result(!ptx::is_integer(to)    ? to_float(d, to, from)
           : ptx::is_integer(from) ? between_integers(d, to, from)
                                   : float_to_integer(d, to, from),
           to);
  return true;
}

}  // namespace cuvet::cpu
