#include "ptx/rewrite/indices.h"

#include <bit>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int64_t kLargestConstant = 1 << 24;

bool is_small(const Operand& operand) {
  return operand.is(Kind::Integer) && operand.value > -kLargestConstant && operand.value < kLargestConstant;
}

}  // namespace

const Instruction* Indices::stable_definition(const Operand& operand, uint32_t& at) const {
  if (!operand.is(Kind::Register) || operand.value != 0 || !flow_.is_stable(operand.index)) return nullptr;
  at = flow_.def_use.only_definition(operand.index);
  return function_.body[at].operands.size() >= 2 && !function_.body[at].has("sat") ? &function_.body[at] : nullptr;
}

std::optional<Index> Indices::copy(uint32_t at, const Operand& value, Type type, int64_t scale) {
  if (!value.is(Kind::Register) || size_of(type) != 4 || size_of(function_.registers[value.index].type) != 4 ||
      scale <= 0) {
    return std::nullopt;
  }
  const auto [entry, is_new] = copies_.try_emplace(at);
  if (is_new) entry->second = {Operand::reg(function_.add_register(Type::B32)), value};
  return Index{entry->second.first, is_signed(type), static_cast<uint32_t>(scale)};
}

// `term` is what the instruction `sum` adds to a pointer.
std::optional<Index> Indices::of_term(const Operand& term, uint32_t sum) {
  if (size_of(function_.body[sum].type()) == 4) return copy(sum, term, Type::S32, 1);
  uint32_t at = 0;
  const Instruction* definition = stable_definition(term, at);
  int64_t scale = 1;
  if (definition != nullptr && definition->opcode == Opcode::Shl && is_small(definition->operands.back()) &&
      static_cast<uint64_t>(definition->operands.back().value) < 24) {
    scale <<= definition->operands.back().value;
    definition = stable_definition(definition->operands[1], at);
  }
  if (definition == nullptr) return std::nullopt;
  if (definition->opcode == Opcode::Cvt && is_integer(definition->type(1)))
    return copy(at, definition->operands[1], definition->type(1), scale);
  const bool scales =
      definition->opcode == Opcode::Mul && definition->has("wide") && is_small(definition->operands.back());
  return scales && scale == 1 ? copy(at, definition->operands[1], definition->type(), definition->operands.back().value)
                              : std::nullopt;
}

std::optional<Index> Indices::of(const Operand& address) {
  int64_t constant = 0;
  uint32_t at = 0;
  for (const Instruction* sum = stable_definition(address.elements[0], at); sum != nullptr;) {
    const uint32_t carriers = origins_.carriers(*sum);
    const bool is_product = sum->opcode == Opcode::Mad && sum->has("wide") && is_small(sum->operands[2]);
    if (!std::has_single_bit(carriers) || (sum->opcode != Opcode::Add && !is_product)) break;
    const int carrier = std::countr_zero(carriers);
    if (!is_product && is_small(sum->operands[3 - carrier])) {
      constant += sum->operands[3 - carrier].value;
      sum = stable_definition(sum->operands[carrier], at);
      continue;
    }
    const Number start = numbers_.offset(sum->operands[carrier]);
    if (start.min != start.max || !is_small(Operand::integer(start.min))) break;
    std::optional<Index> index = is_product ? copy(at, sum->operands[1], sum->type(), sum->operands[2].value)
                                            : of_term(sum->operands[3 - carrier], at);
    if (index) index->constant = constant + start.min;
    return index;
  }
  return std::nullopt;
}

void Indices::emit_before(uint32_t at, Builder& code) const {
  if (const auto found = copies_.find(at); found != copies_.end()) code.move(found->second.first, found->second.second);
}

}  // namespace cuvet::ptx
