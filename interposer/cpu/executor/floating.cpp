// Floating-point arithmetic. Half and bfloat16 values are computed as floats, which rounds no differently.
#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

struct Options {
  Type type;
  Rounding rounding;
  bool is_approximate, flushes, saturates, rectifies, keeps_nan, xors_signs;
  // Like a GPU, it also flushes a result that only reaches the normal range by being rounded as a subnormal.
  bool processor_flushes;

  explicit Options(Decoder& d)
      : type(d.take_type()),
        rounding(take_rounding(d).value_or(kNearest)),
        is_approximate(d.take("approx")),
        flushes(d.take("ftz")),
        saturates(d.take("sat")),
        rectifies(d.take("relu")),
        keeps_nan(d.take("NaN")),
        xors_signs(d.take("xorsign") && d.take("abs")),
        processor_flushes(flushes && type == Type::F32 &&
                          d.is_one_of({Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Fma, Opcode::Mad})) {
    flushes &= !processor_flushes;
  }

  Operation applied_to(const Operation& operation) const {
    return with_rounding(operation, rounding, processor_flushes);
  }
};

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Negative zero counts as less than zero, and a number wins over NaN.
template <bool IsMaximum, typename T>
T extreme(T a, T b) {
  const auto a_bits = std::bit_cast<BitsOf<T>>(a), b_bits = std::bit_cast<BitsOf<T>>(b);
  const T tie = std::bit_cast<T>(IsMaximum ? a_bits & b_bits : a_bits | b_bits);
  const T ordered = a == b ? tie : (a < b) == IsMaximum ? b : a;
  return std::isnan(a) ? canonical(b, b) : std::isnan(b) ? a : ordered;
}

Value absolute(Decoder& d, Value a) {
  return d.apply(on_floats(a.width, [](auto x) { return canonical(std::abs(x), x); }), {a});
}

Value with_sign_of(Decoder& d, Value sign, Value magnitude) {
  return d.apply(on_floats(sign.width, [](auto from, auto to) { return std::copysign(to, from); }), {sign, magnitude});
}

Value extreme(Decoder& d, const Options& options, Value a, Value b) {
  const Operation pick = d.opcode() == Opcode::Max
                             ? on_floats(a.width, [](auto x, auto y) { return extreme<true>(x, y); })
                             : on_floats(a.width, [](auto x, auto y) { return extreme<false>(x, y); });
  Value value = options.xors_signs ? d.apply(pick, {absolute(d, a), absolute(d, b)}) : d.apply(pick, {a, b});
  if (options.xors_signs) {
    value = d.apply(scalar([](float x, float sign) { return canonical(std::copysign(x, sign)); }),
                    {value, bit_xor(d, a, b)});
  }
  return options.keeps_nan ? select(d, compare_unordered(d, a, b), constant(kCanonicalNan), value) : value;
}

// The product of two small floats is exact in a double, and so is the error of the sum.
float fused_to_odd(float a, float b, float c) {
  const double product = static_cast<double>(a) * b, sum = product + c;
  const double c_part = sum - product;
  const double error = (product - (sum - c_part)) + (c - c_part);
  const auto bits = std::bit_cast<uint64_t>(sum);
  const uint64_t odd = (bits - ((error < 0) != (sum < 0))) | 1;
  return rounded_to_odd(error < 0 || error > 0 ? std::bit_cast<double>(odd) : sum);
}

Operation fused_multiply_add(Type type) {
  if (is_small_float(type)) return vectorised([](float a, float b, float c) { return fused_to_odd(a, b, c); });
  return on_floats(width_of(type), [](auto a, auto b, auto c) { return canonical(std::fma(a, b, c), b, c, a); });
}

// In double precision, a short series is right to a float's last bit or next to it, and it vectorises.
float power_of_two(float x) {
  constexpr double kShifter = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  const double limited = x < -160 ? -160 : x > 130 ? 130 : x;
  const double shifted = limited + kShifter;
  const double t = (limited - (shifted - kShifter)) * M_LN2;
  const double series =
      1 + t * (1 + t * (1. / 2 + t * (1. / 6 + t * (1. / 24 + t * (1. / 120 + t * (1. / 720 + t * (1. / 5040)))))));
  return canonical(static_cast<float>(series * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52)));
}

// These forms see and give the upper word of a double only.
Value coarse_double(Decoder& d, const Operation& exact, Value a) {
  const Operation upper = scalar([](uint64_t bits) -> uint64_t {
    if (std::isnan(std::bit_cast<double>(bits))) return uint64_t{kCanonicalNan} << 32;
    return (bits << 1 >> 53) == 0 ? bits >> 63 << 63 : bits >> 32 << 32;
  });
  return d.apply(
      upper, {d.apply(exact, {d.apply(upper, {bit_and(d, a, constant(uint64_t{UINT32_MAX} << 32, Width::Wide))})})});
}

Operation unary(const Decoder& d, Width width) {
  switch (d.opcode()) {
    case Opcode::Neg:
      return on_floats(width, [](auto a) { return canonical(-a, a); });
    case Opcode::Sqrt:
      return on_floats(width, [](auto a) { return canonical(std::sqrt(a)); });
    case Opcode::Rcp:
      return on_floats(width, [](auto a) { return canonical(1 / a); });
    case Opcode::Rsqrt:
      return on_floats(width, [](auto a) { return canonical(1 / std::sqrt(a)); });
    case Opcode::Ex2:
      return vectorised([](float a) { return power_of_two(a); });
    case Opcode::Lg2:
      return scalar([](float a) { return canonical(std::log2(a)); });
    case Opcode::Sin:
      return scalar([](float a) { return canonical(std::sin(a)); });
    case Opcode::Cos:
      return scalar([](float a) { return canonical(std::cos(a)); });
    default:
      return scalar([](float a) { return canonical(std::tanh(a)); });
  }
}

Operation binary(const Decoder& d, const Options& options) {
  const Width width = width_of(options.type);
  switch (d.opcode()) {
    case Opcode::Add:
      return on_floats(width, [](auto a, auto b) { return canonical(a + b, b, a); });
    case Opcode::Sub:
      return on_floats(width, [](auto a, auto b) { return canonical(a - b, b, a); });
    case Opcode::Mul:
      return on_floats(width, [](auto a, auto b) { return canonical(a * b, b, a); });
    default:
      // The approximate form multiplies by a reciprocal, which is zero for the largest divisors.
      if (options.is_approximate)
        return vectorised([](float a, float b) { return canonical(std::abs(b) > 0x1p126F ? a * (0 / b) : a / b); });
      return on_floats(width, [](auto a, auto b) { return canonical(a / b, a, b); });
  }
}

Value compute(Decoder& d, const Options& options, unsigned element) {
  const auto source = [&](size_t index) { return float_source(d, index, options.type, element, options.flushes); };
  const Value a = source(1);
  switch (d.opcode()) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Div:
      return d.apply(options.applied_to(binary(d, options)), {a, source(2)});
    case Opcode::Fma:
    case Opcode::Mad:
      return d.apply(options.applied_to(fused_multiply_add(options.type)), {a, source(2), source(3)});
    case Opcode::Min:
    case Opcode::Max:
      Decoder::require(d.operand_count() == 3);
      return extreme(d, options, a, source(2));
    case Opcode::Abs:
      return absolute(d, a);
    case Opcode::Copysign:
      return with_sign_of(d, a, source(2));
    default:
      if (options.type == Type::F64 && options.flushes) return coarse_double(d, unary(d, a.width), a);
      return d.apply(options.applied_to(unary(d, a.width)), {a});
  }
}

Value finish(Decoder& d, const Options& options, Value value) {
  if (options.saturates) value = saturate(d, value);
  if (options.rectifies) value = rectify(d, value);
  const Type type = element_type(options.type);
  if (options.flushes && type == Type::F16) {
    constexpr float kRoundsToNormal = 0x1.FFEp-15F;
    value = d.apply(vectorised([](float a) { return std::abs(a) < kRoundsToNormal ? 0 * a : a; }), {value});
  }
  value = narrow(d, value, type);
  return options.flushes ? flush(d, value, type) : value;
}

}  // namespace

bool decode_float(Decoder& d) {
  using enum Opcode;
  if (!d.is_one_of(
          {Add, Sub, Mul, Fma, Mad, Div, Min, Max, Abs, Neg, Copysign, Sqrt, Rcp, Rsqrt, Ex2, Lg2, Sin, Cos, Tanh}) ||
      !ptx::is_float(d.instruction().type())) {
    return false;
  }
  const Options options(d);
  if (d.opcode() == Div) d.take("full");
  Decoder::require(options.rounding == kNearest || !is_small_float(options.type));
  const auto element = [&](unsigned index) { return finish(d, options, compute(d, options, index)); };
  d.result(is_pair(options.type) ? pack(d, element(0), element(1), 16) : element(0));
  return true;
}

}  // namespace cuvet::cpu
