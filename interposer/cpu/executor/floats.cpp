#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

using Tf32 = SmallFloat<8, 10>;
using E4m3 = SmallFloat<4, 3, false>;
using E5m2 = SmallFloat<5, 2>;

template <typename Format>
Value narrow_to(Decoder& d, Value value, Rounding rounding, bool stays_finite) {
  if constexpr (Format::kSignShift == 15) {
    if (rounding == kNearest && !stays_finite)
      return d.apply(vectorised([](float a) { return Format::narrow(a); }), {value});
  }
  return d.apply(scalar([](float a, uint32_t mode, uint32_t finite) { return Format::narrow(a, mode, finite != 0); }),
                 {value, constant(rounding), constant(stays_finite)});
}

}  // namespace

std::optional<Rounding> take_rounding(Decoder& d) {
  const std::optional<unsigned> taken = d.take_one_of({"rn", "rm", "rp", "rz"});
  return taken ? std::optional(static_cast<Rounding>(*taken)) : std::nullopt;
}

Operation with_rounding(Operation operation, Rounding rounding, bool flushes) {
  if (rounding == kNearest && !flushes) return operation;
  operation.inner = operation.run;
  operation.immediate =
      _MM_MASK_MASK | rounding * _MM_ROUND_DOWN | (flushes ? _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON : 0);
  // The call through a pointer keeps the compiler from moving arithmetic across the changes of mode.
  operation.run = [](const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
    _mm_setcsr(op.immediate);
    op.inner(op, frame, lanes, warp);
    _mm_setcsr(_MM_MASK_MASK);
  };
  return operation;
}

Type element_type(Type type) {
  switch (type) {
    case Type::F16x2:
      return Type::F16;
    case Type::Bf16x2:
      return Type::Bf16;
    case Type::E4m3x2:
      return Type::E4m3;
    case Type::E5m2x2:
      return Type::E5m2;
    default:
      return type;
  }
}

Value flush(Decoder& d, Value value, Type type) {
  if (type == Type::F64) return value;
  const uint32_t exponent = type == Type::F16 ? Half::kOverflow : type == Type::Bf16 ? Bfloat16::kOverflow : 0x7F800000;
  const Operation operation =
      vectorised([](uint32_t bits, uint32_t field, uint32_t sign) { return (bits & field) == 0 ? bits & sign : bits; });
  return d.apply(operation, {value, constant(exponent), constant(std::bit_ceil(exponent))});
}

Value widen(Decoder& d, Value value, Type type) {
  switch (type) {
    case Type::F16:
      return d.apply(vectorised([](uint32_t bits) { return Half::widen(bits); }), {value});
    case Type::Bf16:
      return shift_left(d, value, constant(16));
    case Type::E4m3:
      return d.apply(scalar([](uint32_t bits) { return E4m3::widen(bits); }), {value});
    case Type::E5m2:
      return d.apply(scalar([](uint32_t bits) { return E5m2::widen(bits); }), {value});
    default:
      Decoder::require(type == Type::F32 || type == Type::F64);
      return value;
  }
}

Value narrow(Decoder& d, Value value, Type type, Rounding rounding, bool stays_finite) {
  switch (type) {
    case Type::F16:
      return narrow_to<Half>(d, value, rounding, stays_finite);
    case Type::Bf16:
      return narrow_to<Bfloat16>(d, value, rounding, stays_finite);
    case Type::Tf32:
      return shift_left(d, narrow_to<Tf32>(d, value, rounding, stays_finite), constant(31 - Tf32::kSignShift));
    case Type::E4m3:
      return narrow_to<E4m3>(d, value, rounding, stays_finite);
    case Type::E5m2:
      return narrow_to<E5m2>(d, value, rounding, stays_finite);
    default:
      Decoder::require(type == Type::F32 || type == Type::F64);
      return value;
  }
}

Value compare_unordered(Decoder& d, Value a, Value b) {
  return d.apply(on_floats(a.width, [](auto x, auto y) { return std::isunordered(x, y); }), {a, b});
}

Value saturate(Decoder& d, Value value) {
  return d.apply(on_floats(value.width, [](auto a) -> decltype(a) { return a > 1 ? 1 : a > 0 ? a : 0; }), {value});
}

Value rectify(Decoder& d, Value value) {
  return d.apply(vectorised([](float a) { return a <= 0 ? 0.0F : a; }), {value});
}

Value float_source(Decoder& d, size_t index, Type type, unsigned element, bool flushes) {
  Value value = d.source(index, type);
  if (is_pair(type)) value = unpack(d, value, element, 4 * ptx::size_of(type));
  if (flushes) value = flush(d, value, element_type(type));
  return widen(d, value, element_type(type));
}

}  // namespace cuvet::cpu
