// Comparisons, and selections by their results.
#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

// The last seven hold for NaN: they are the opposites of the first seven, in reverse order.
enum Relation : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe, kNum, kNan, kLtu, kLeu, kGtu, kGeu, kEqu, kNeu };

Relation take_relation(Decoder& d) {
  if (const std::optional<unsigned> taken = d.take_one_of({"lo", "ls", "hi", "hs"}))
    return static_cast<Relation>(kLt + *taken);
  return static_cast<Relation>(
      d.require_one_of({"eq", "ne", "lt", "le", "gt", "ge", "num", "nan", "ltu", "leu", "gtu", "geu", "equ", "neu"}));
}

Value compare_integers(Decoder& d, Relation relation, Type type) {
  Decoder::require(relation <= kGe && type != Type::B128);
  const Value a = d.extended_source(1, type), b = d.extended_source(2, type);
  if (relation <= kNe) return equal(d, a, b, relation == kNe);
  return relation == kLt || relation == kGe ? less(d, type, a, b, relation == kGe)
                                            : less(d, type, b, a, relation == kLe);
}

Value compare_floats(Decoder& d, Relation relation, Value a, Value b) {
  if (relation == kNan) return compare_unordered(d, a, b);
  if (relation == kNum) return bit_not(d, compare_unordered(d, a, b));
  const bool is_opposite = relation >= kNan;
  if (is_opposite) relation = static_cast<Relation>(kNeu - relation);
  if (relation == kGt || relation == kGe) std::swap(a, b);
  const Operation operation =
      relation == kEq   ? on_floats(a.width, [](auto x, auto y) { return x == y; })
      : relation == kNe ? on_floats(a.width, [](auto x, auto y) { return std::islessgreater(x, y); })

      : relation == kLt || relation == kGt ? on_floats(a.width, [](auto x, auto y) { return x < y; })
                                           : on_floats(a.width, [](auto x, auto y) { return x <= y; });
  return d.apply(is_opposite ? negated(operation) : operation, {a, b});
}

// The two predicates of setp: for a pair of halves one for each, and otherwise the result and its opposite.
std::array<Value, 2> compare(Decoder& d, Type type) {
  const Relation relation = take_relation(d);
  const bool flushes = d.take("ftz");
  const auto element = [&](unsigned index) {
    if (ptx::is_integer(type)) return compare_integers(d, relation, type);
    return compare_floats(d, relation, float_source(d, 1, type, index, flushes),
                          float_source(d, 2, type, index, flushes));
  };
  const std::optional<unsigned> logic = d.take_one_of({"and", "or", "xor"});
  const Value other = logic ? d.source(3, Type::Pred) : Value{};
  const auto combined = [&](Value result) {
    return logic ? std::array{bit_and, bit_or, bit_xor}[*logic](d, result, other) : result;
  };
  const Value first = element(0);
  if (is_pair(type)) return {combined(first), combined(element(1))};
  if (d.operand(0).is(ptx::Operand::Kind::Pair)) return {combined(first), combined(bit_not(d, first))};
  return {logic == 0 ? d.limit_to(first, other) : combined(first)};
}

Value set(Decoder& d) {
  const Type result_type = d.take_type(), type = d.take_type();
  const Value truth = ptx::is_float(result_type)
                          ? narrow(d, constant(std::bit_cast<uint32_t>(1.0F)), element_type(result_type))
                          : constant(UINT32_MAX);
  const std::array<Value, 2> predicates = compare(d, type);
  const auto element = [&](unsigned index) { return select(d, predicates[index], truth, constant(0)); };
  return is_pair(type) ? pack(d, element(0), element(1), 16) : element(0);
}

Value select_by_sign(Decoder& d) {
  const Type type = d.take_type(), sign_type = d.take_type();
  const Value is_not_negative =
      sign_type == Type::S32 ? less(d, sign_type, d.source(3, sign_type), constant(0), true)
                             : compare_floats(d, kGe, float_source(d, 3, sign_type, 0, d.take("ftz")), constant(0));
  return select(d, is_not_negative, d.source(1, type), d.source(2, type));
}

// Zero counts as normal here.
Value test_property(Decoder& d) {
  const Type type = d.take_type();
  const Width width = width_of(type);
  const bool is_double = type == Type::F64;
  const Value infinity = constant(is_double ? uint64_t{0x7FF} << 52 : 0xFF << 23, width);
  const Value least_normal = constant(uint64_t{1} << (is_double ? 52 : 23), width);
  const Type bits = is_double ? Type::U64 : Type::U32;
  const Value magnitude = bit_and(d, d.source(1, type), constant(is_double ? INT64_MAX : INT32_MAX, width));
  const Value is_finite = less(d, bits, magnitude, infinity);
  const Value is_subnormal = bit_and(d, is_nonzero(d, magnitude), less(d, bits, magnitude, least_normal));
  const std::array answers{is_finite,
                           equal(d, magnitude, infinity),
                           less(d, bits, infinity, magnitude, true),
                           less(d, bits, infinity, magnitude),
                           bit_xor(d, is_finite, is_subnormal),
                           is_subnormal};
  return answers[d.require_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"})];
}

}  // namespace

bool decode_comparison(Decoder& d) {
  switch (d.opcode()) {
    case Opcode::Setp: {
      const std::array<Value, 2> predicates = compare(d, d.take_type());
      d.results(predicates[0], predicates[1]);
      return true;
    }
    case Opcode::Selp: {
      const Type type = d.take_type();
      d.result(select(d, d.source(3, Type::Pred), d.source(1, type), d.source(2, type)));
      return true;
    }
    case Opcode::Set:
      d.result(set(d));
      return true;
    case Opcode::Slct:
      d.result(select_by_sign(d));
      return true;
    case Opcode::Testp:
      d.result(test_property(d));
      return true;
    default:
      return false;
  }
}

}  // namespace cuvet::cpu
