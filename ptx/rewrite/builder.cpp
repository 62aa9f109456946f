#include "ptx/rewrite/builder.h"

namespace cuvet::ptx {

void Builder::emit(std::string mnemonic, std::vector<Operand> operands, Guard guard) {
  append(Instruction::make(std::move(mnemonic), std::move(operands), guard));
  body_.back().location = location_;
}

Operand Builder::compute(Type type, std::string mnemonic, std::vector<Operand> sources) {
  Operand result = fresh(type);
  sources.insert(sources.begin(), result);
  emit(std::move(mnemonic), std::move(sources));
  return result;
}

void Builder::move(const Operand& to, const Operand& from, Guard guard) {
  const Register declared = function_.registers[to.index];
  if (declared.type == Type::Pred) return emit("mov.pred", {to, from}, guard);
  const uint32_t bytes = size_of(declared.type);
  // Eight-bit registers have no mov, and the widest take no constant.
  if (bytes == 1) return emit("cvt.u8.u8", {to, from}, guard);
  if (from.is(Operand::Kind::Integer) && (declared.lanes > 1 || bytes == 16)) return;
  const std::string lanes = declared.lanes > 1 ? ".v" + std::to_string(declared.lanes) : "";
  emit("mov" + lanes + "." + suffix('b', to), {to, from}, guard);
}

Operand Builder::offset(const Operand& value, int64_t constant) {
  if (constant == 0) return value;
  return compute(bytes_of(value) == 8 ? Type::B64 : Type::B32, "add." + suffix('s', value),
                 {value, Operand::integer(constant)});
}

Operand Builder::resize(const Operand& value, Type to) {
  if (bytes_of(value) == size_of(to)) return value;
  const Operand bits = is_integer(function_.registers[value.index].type)
                           ? value
                           : compute(type_named(suffix('b', value)), "mov." + suffix('b', value), {value});
  return compute(to, "cvt.u" + std::to_string(size_of(to) * 8) + "." + suffix('u', value), {bits});
}

Operand Builder::address(const Operand& address, int64_t constant) {
  const Operand& base = address.elements.at(0);
  return offset(base.is(Operand::Kind::Register) ? base : compute(Type::B64, "mov.u64", {base}),
                address.value + constant);
}

Guard Builder::both(Guard guard, const Operand& predicate) {
  if (!guard) return when(predicate);
  Operand first = Operand::reg(guard.predicate);
  if (guard.negated) first = compute(Type::Pred, "not.pred", {first});
  return when(compute(Type::Pred, "and.pred", {first, predicate}));
}

}  // namespace cuvet::ptx
