#include "ptx/summary/arithmetic.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

using Sources = std::span<const ExpressionId>;

ExpressionId multiply(Expressions& e, const Instruction& instruction, Sources sources, bool is_signed) {
  if (!instruction.has("wide"))
    return e.binary(instruction.has("hi") ? Op::MulHigh : Op::Mul, sources[0], sources[1], is_signed);
  const uint8_t bits = std::min(2 * e[sources[0]].bits, 64);
  return e.binary(Op::Mul, e.resize(sources[0], bits, is_signed), e.resize(sources[1], bits, is_signed));
}

ExpressionId compare(Expressions& e, const Instruction& setp, Sources sources, bool is_signed) {
  const auto less = [&](size_t first) { return e.binary(Op::Less, sources[first], sources[1 - first], is_signed); };
  const auto says = [&](std::string_view word, std::string_view unsigned_word) {
    return setp.has(word) || setp.has(unsigned_word);
  };
  const ExpressionId equal = e.binary(Op::Equal, sources[0], sources[1]);
  ExpressionId result = setp.has("eq") ? equal : e.negation(equal);
  if (says("lt", "lo")) result = less(0);
  if (says("gt", "hi")) result = less(1);
  if (says("ge", "hs")) result = e.negation(less(0));
  if (says("le", "ls")) result = e.negation(less(1));
  return sources.size() < 3 ? result
                            : e.binary(setp.has("and")  ? Op::And
                                       : setp.has("or") ? Op::Or
                                                        : Op::Xor,
                                       result, sources[2]);
}

// bfe and bfi, which the compiler also makes of a shift and a mask.
ExpressionId bit_field(Expressions& e, Sources sources, bool inserts) {
  const std::optional<int64_t> position = e.constant_value(sources[sources.size() - 2]);
  const std::optional<int64_t> length = e.constant_value(sources.back());
  if (!position || !length || *position < 0 || *length < 0 || *position + *length > 62) return kNone;
  const int64_t mask = (int64_t{1} << *length) - 1;
  if (!inserts) return e.with_constant(Op::And, e.with_constant(Op::Shr, sources[0], *position), mask);
  const ExpressionId field = e.with_constant(Op::Shl, e.with_constant(Op::And, sources[0], mask), *position);
  return e.binary(Op::Add, field, e.with_constant(Op::And, sources[1], ~(mask << *position)));
}

ExpressionId unary(Expressions& e, const Instruction& instruction, ExpressionId source) {
  const uint8_t bits = e[source].bits;
  const auto subtract_from = [&](int64_t value) { return e.binary(Op::Sub, e.constant(value, bits), source); };
  switch (instruction.opcode) {
    case Opcode::Cvta:
      return e.pointer(source);
    case Opcode::Cvt:
      if (!is_integer(instruction.type(1))) return kNone;
      return e.resize(source, bits_of(instruction.type()), is_signed(instruction.type(1)));
    case Opcode::Neg:
      return subtract_from(0);
    case Opcode::Not:
      return bits == 1 ? e.negation(source) : subtract_from(-1);
    case Opcode::Abs:
      return e.binary(Op::Max, source, subtract_from(0), true);
    default:
      return kNone;
  }
}

std::optional<Op> binary_op(Opcode opcode) {
  switch (opcode) {
    case Opcode::Add:
      return Op::Add;
    case Opcode::Sub:
      return Op::Sub;
    case Opcode::Div:
      return Op::Div;
    case Opcode::Rem:
      return Op::Rem;
    case Opcode::Min:
      return Op::Min;
    case Opcode::Max:
      return Op::Max;
    case Opcode::And:
      return Op::And;
    case Opcode::Or:
      return Op::Or;
    case Opcode::Xor:
      return Op::Xor;
    case Opcode::Shl:
      return Op::Shl;
    case Opcode::Shr:
      return Op::Shr;
    default:
      return std::nullopt;
  }
}

bool repeats_one_byte(const Expression& constant) {
  const auto repeated = static_cast<int64_t>(uint64_t{0x0101'0101'0101'0101} * (constant.value & 0xFF));
  return Interval::of(repeated, constant.bits).is(constant.value);
}

bool selects_whole_bytes(int64_t mask) {
  const uint64_t low_bits = mask & 0x0101'0101'0101'0101;
  return low_bits * 0xFF == static_cast<uint64_t>(mask);
}

// The compiler also multiplies, divides and takes remainders with shifts and masks. A variable one picks from a bit
// set.
uint8_t uses_by_shift_or_mask(const Expressions& e, Opcode opcode, Sources sources) {
  if (sources.size() != 2 || !e.constant_value(sources[1])) return kBytes;
  const Expression by = e[sources[1]];
  const bool is_bytewise =
      opcode == Opcode::And ? selects_whole_bytes(by.value) || repeats_one_byte(by) : by.value % 8 == 0;
  return is_bytewise ? kBytes : kNumber | kAsInteger;
}

// 0x01010101 and the like are what a memset leaves, so a comparison with one treats the word as bytes.
uint8_t uses_by_comparison(const Expressions& e, const Instruction& instruction, Sources sources) {
  if (sources.size() < 2 || !(instruction.has("eq") || instruction.has("ne") || instruction.has("neu"))) return kNumber;
  const Expression other = e[sources[e.constant_value(sources[0]) ? 0 : 1]];
  if (other.op != Op::Constant) return kNumber;
  if (other.value == 0) return kTruth;
  return repeats_one_byte(other) ? kBytes : kNumber;
}

}  // namespace

uint8_t bits_of(Type type) {
  return type == Type::Pred ? 1 : type == Type::None ? 32 : std::min(size_of(type), 8U) * 8;
}

Type source_type(const Instruction& instruction, size_t index) {
  const Type type = instruction.type();
  switch (instruction.opcode) {
    case Opcode::Cvt:
    case Opcode::Set:
      return instruction.type(1);
    case Opcode::Selp:
    case Opcode::Setp:
      return index == 3 ? Type::Pred : type;
    case Opcode::Shl:
    case Opcode::Shr:
      return index == 2 ? Type::U32 : type;
    case Opcode::Mad:
      return index == 3 && instruction.has("wide") ? (size_of(type) == 2 ? Type::B32 : Type::B64) : type;
    default:
      return type;
  }
}

ExpressionId compute(Expressions& e, const Instruction& instruction, Sources sources) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Selp && sources.size() == 3) return e.select(sources[2], sources[0], sources[1]);
  const Type type = instruction.type();
  if ((!is_integer(type) && type != Type::Pred) || instruction.has("sat") || instruction.has("relu") || sources.empty())
    return kNone;
  if (sources.size() == 1) return unary(e, instruction, sources[0]);
  if (const std::optional<Op> op = binary_op(opcode)) return e.binary(*op, sources[0], sources[1], is_signed(type));
  if (opcode == Opcode::Setp) return compare(e, instruction, sources, is_signed(type));
  if (opcode == Opcode::Mul) return multiply(e, instruction, sources, is_signed(type));
  if (opcode == Opcode::Mad && sources.size() == 3)
    return e.binary(Op::Add, multiply(e, instruction, sources, is_signed(type)), sources[2]);
  if (opcode == Opcode::Bfe && sources.size() == 3 && !is_signed(type)) return bit_field(e, sources, false);
  return opcode == Opcode::Bfi && sources.size() == 4 ? bit_field(e, sources, true) : kNone;
}

uint8_t uses_by(const Expressions& e, const Instruction& instruction, Sources sources) {
  const Type type = source_type(instruction, 1);
  const bool suits_pointers =
      size_of(type) == 8 &&
      (instruction.opcode == Opcode::Add || instruction.opcode == Opcode::Sub || instruction.opcode == Opcode::Setp);
  const uint8_t kind = is_float(type) ? kAsFloat : is_untyped(type) || suits_pointers ? 0 : kAsInteger;
  switch (instruction.opcode) {
    case Opcode::Selp:
      return 0;
    case Opcode::Cvta:
      return kFollowed;
    case Opcode::Cvt:
      return is_integer(type) && is_integer(instruction.type()) ? 0 : kNumber | kind;
    case Opcode::Set:
    case Opcode::Setp:
      return uses_by_comparison(e, instruction, sources) | kind;
    case Opcode::Shl:
    case Opcode::Shr:
    case Opcode::And:
      return uses_by_shift_or_mask(e, instruction.opcode, sources);
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::Not:
    case Opcode::Shf:
    case Opcode::Lop3:
    case Opcode::Prmt:
    case Opcode::Bfe:
    case Opcode::Bfi:
    case Opcode::Brev:
    case Opcode::Popc:
    case Opcode::Clz:
    case Opcode::Bfind:
    case Opcode::Dp2a:
    case Opcode::Dp4a:
    case Opcode::Other:
      return kBytes;
    case Opcode::Shfl:
      return kStored;
    default:
      return is_untyped(type) ? 0 : kNumber | kind;
  }
}

}  // namespace cuvet::ptx
