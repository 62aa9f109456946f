#include "ptx/rewrite/facts.h"

#include <algorithm>
#include <bit>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;
__extension__ using Wide = __int128;

Number any(uint32_t bytes, uint32_t zeros = 0) {
  const int64_t max = bytes >= 8 || bytes == 0 ? INT64_MAX : (int64_t{1} << (bytes * 8 - 1)) - 1;
  return {-max - 1, max, std::min(zeros, Number::kMaxZeros)};
}

// A result that may wrap around keeps only its low bits.
Number fitted(Wide min, Wide max, uint32_t zeros, uint32_t bytes = 8) {
  const Number all = any(bytes, zeros);
  return min < all.min || max > all.max ? all : Number{static_cast<int64_t>(min), static_cast<int64_t>(max), all.zeros};
}

// The operand as an instruction of that type reads it.
Number read_as(Number number, Type type) {
  const uint32_t bytes = size_of(type);
  number = fitted(number.min, number.max, number.zeros, bytes);
  return is_signed(type) || number.min >= 0 ? number : fitted(0, (Wide{1} << bytes * 8) - 1, number.zeros);
}

Number sum(Number a, Number b) { return fitted(Wide{a.min} + b.min, Wide{a.max} + b.max, std::min(a.zeros, b.zeros)); }

Number times(Number a, Number b) {
  const auto [min, max] =
      std::minmax({Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  return fitted(min, max, a.zeros + b.zeros);
}

Number difference(Number a, Number b) { return sum(a, times(b, Number::constant(-1))); }
Number either(Number a, Number b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max), std::min(a.zeros, b.zeros)};
}

Number masked(Number a, Number b) {
  const uint32_t zeros = std::max(a.zeros, b.zeros);
  if (a.min < 0 && b.min < 0) return any(8, zeros);
  return {0, std::min(a.min < 0 ? INT64_MAX : a.max, b.min < 0 ? INT64_MAX : b.max), zeros};
}

Number combined(Number a, Number b) {
  const uint32_t zeros = std::min(a.zeros, b.zeros);
  if (a.min < 0 || b.min < 0) return any(8, zeros);
  return fitted(0, (Wide{1} << std::bit_width(static_cast<uint64_t>(a.max | b.max))) - 1, zeros);
}

bool is_plain_integer(const Instruction& instruction) {
  return is_integer(instruction.type()) && instruction.operands.size() >= 2 &&
         instruction.operands[0].is(Kind::Register) && !instruction.has("sat") && !instruction.has("hi") &&
         !instruction.has("relu");
}

}  // namespace

Flow::Flow(const Module& module, const Function& analysed)
    : function(analysed), cfg(module, analysed), def_use(analysed), stable_(analysed.registers.size()) {
  for (uint32_t reg = 0; reg < stable_.size(); ++reg) {
    const uint32_t at = def_use.only_definition(reg);
    const auto uses = def_use.uses(reg);
    stable_[reg] =
        at != kNone && std::all_of(uses.begin(), uses.end(), [&](uint32_t use) { return precedes(at, use); });
  }
}

bool Flow::precedes(uint32_t a, uint32_t b) const {
  return cfg.block_of(a) == cfg.block_of(b) ? a < b : cfg.dominates(cfg.block_of(a), cfg.block_of(b));
}

Number Number::constant(int64_t value) {
  return {value, value, std::min<uint32_t>(std::countr_zero(static_cast<uint64_t>(value)), kMaxZeros)};
}

// A range that still grows after a few passes belongs to a loop, and that end of it is given up.
Numbers::Numbers(const Module& module, const Flow& flow, const Origins& origins, std::array<uint32_t, 3> block)
    : module_(module), flow_(flow), origins_(origins), block_(block), known_(flow.function.registers.size()) {
  for (const uint32_t parameter : flow.function.parameters) {
    if (const uint32_t reg = flow.function.variables[parameter].reg; reg != kNone) known_[reg].is_set = true;
  }
  constexpr int kPatientPasses = 4;
  bool changed = true;
  for (int pass = 0; changed; ++pass) {
    changed = false;
    for (const uint32_t index : flow.cfg.order()) {
      for (uint32_t at = flow.cfg.blocks()[index].begin; at < flow.cfg.blocks()[index].end; ++at) {
        for_each_written(flow.function.body[at],
                         [&](uint32_t reg) { changed |= update(reg, at, pass >= kPatientPasses); });
      }
    }
  }
}

// The most that a loop's counter can be when the loop goes on, if instruction `at` steps it, only the loop's test
// follows, and nothing reads it once the loop is over.
std::optional<int64_t> Numbers::loop_limit(uint32_t reg, uint32_t at) const {
  const std::vector<Instruction>& body = flow_.function.body;
  const Cfg::Block& block = flow_.cfg.blocks()[flow_.cfg.block_of(at)];
  const Instruction& branch = body[block.end - 1];
  if (block.loop == kNone || branch.opcode != Opcode::Bra || !branch.guard || branch.guard.negated) return std::nullopt;
  const Cfg::Loop& loop = flow_.cfg.loops()[block.loop];
  const uint32_t test_at = flow_.def_use.only_definition(branch.guard.predicate);
  if (block.successors[0] != loop.header || test_at <= at || test_at >= block.end) return std::nullopt;
  const Instruction& test = body[test_at];
  if (!is_plain_integer(test) || test.operands.size() != 3 || test.operands[1] != Operand::reg(reg) ||
      !(test.has("lt") || test.has("le")))
    return std::nullopt;
  // On entry to the loop it must be set afresh, and only there.
  const auto definitions = flow_.def_use.definitions(reg);
  const uint32_t start = definitions.front();
  const uint32_t before = flow_.cfg.block_of(start);
  if (definitions.size() != 2 || body[start].guard || flow_.cfg.blocks()[before].loop != loop.parent ||
      !flow_.cfg.dominates(before, loop.header) || flow_.cfg.loop_contains(block.loop, block.successors.back())) {
    return std::nullopt;
  }
  for (const uint32_t use : flow_.def_use.uses(reg)) {
    const bool sees_last = use > at && use < block.end && use != test_at;
    if (sees_last || !flow_.cfg.loop_contains(block.loop, flow_.cfg.block_of(use))) return std::nullopt;
  }
  const Number limit = read_as(value(test.operands[2]), test.type());
  return limit.min >= 0 && limit.max < INT32_MAX ? std::optional(limit.max - test.has("lt")) : std::nullopt;
}

bool Numbers::update(uint32_t reg, uint32_t at, bool gives_up_ranges) {
  const Instruction& definition = flow_.function.body[at];
  const Type type = flow_.function.registers[reg].type;
  if (!is_integer(type)) return false;
  Number value = value_of(definition);
  const Number offset = offset_of(definition);
  value = fitted(value.min, value.max, value.zeros, size_of(type));
  if (const std::optional<int64_t> limit = loop_limit(reg, at))
    value = {std::min(value.min, *limit), *limit, value.zeros};
  Known& known = known_[reg];
  const Known before = known;
  const auto join = [&](Number old, Number added, uint32_t bytes) {
    const Number both = before.is_set ? either(old, added) : added;
    if (!gives_up_ranges) return both;
    return Number{both.min == old.min ? both.min : any(bytes).min, both.max == old.max ? both.max : any(bytes).max,
                  both.zeros};
  };
  known = {join(before.value, value, size_of(type)), join(before.offset, offset, 8), true};
  return !before.is_set || before.value != known.value || before.offset != known.offset;
}

Number Numbers::value(const Operand& operand) const {
  switch (operand.kind) {
    case Kind::Integer:
      return Number::constant(operand.value);
    case Kind::Register:
      return operand.selector[0] || operand.negated ? Number{}
                                                    : sum(known_[operand.index].value, Number::constant(operand.value));
    case Kind::Special:
      return special(static_cast<Special>(operand.index));
    case Kind::Global:
    case Kind::Local:
      return any(8, std::countr_zero(module_.variable(flow_.function, operand).alignment() |
                                     static_cast<uint64_t>(operand.value)));
    case Kind::Address:
      return sum(value(operand.elements[0]), Number::constant(operand.value));
    default:
      return {};
  }
}

Number Numbers::offset(const Operand& operand) const {
  const Number displacement = Number::constant(operand.value);
  if (operand.is(Kind::Address)) return sum(offset(operand.elements[0]), displacement);
  return operand.is(Kind::Register) ? sum(known_[operand.index].offset, displacement) : displacement;
}

Number Numbers::special(Special which) const {
  if (which == Special::Laneid) return {0, 31};
  if (which > Special::NtidZ) return {};
  if (const int64_t size = block_[static_cast<size_t>(which) % 3]; size != 0) {
    return which <= Special::TidZ ? Number{0, size - 1, size == 1 ? Number::kMaxZeros : 0} : Number::constant(size);
  }
  const Directive* limit = flow_.function.directive("maxntid");
  if (limit == nullptr) limit = flow_.function.directive("reqntid");
  int64_t threads = limit == nullptr ? 1024 : 1;
  for (size_t i = 0; limit != nullptr && i < std::min<size_t>(limit->values.size(), 3); ++i) {
    threads = std::min<int64_t>(threads * limit->values[i], 1024);
  }
  return which <= Special::TidZ ? Number{0, threads - 1} : Number{1, threads};
}

Number Numbers::product(const Instruction& definition) const {
  const auto factor = [&](int index) {
    const Number number = value(definition.operands.at(index));
    return definition.has("wide") ? read_as(number, definition.type()) : number;
  };
  return times(factor(1), factor(2));
}

Number Numbers::value_of(const Instruction& definition) const {
  if (!is_plain_integer(definition)) return {};
  const Type type = definition.type();
  const auto source = [&](size_t index) {
    const Number number = index < definition.operands.size() ? value(definition.operands[index]) : Number{};
    return definition.opcode == Opcode::Cvt ? number : fitted(number.min, number.max, number.zeros, size_of(type));
  };
  const Number a = source(1);
  const Number b = source(2);
  const bool is_shift = b.min == b.max && b.min >= 0 && b.min < 32;
  switch (definition.opcode) {
    case Opcode::Mov:
      return a;
    case Opcode::Cvta:
      return any(8, a.zeros);
    case Opcode::Cvt:
      return is_integer(definition.type(1)) ? read_as(read_as(a, definition.type(1)), type) : Number{};
    case Opcode::Ld:
      return read_as({}, type);
    case Opcode::Add:
      return sum(a, b);
    case Opcode::Sub:
      return difference(a, b);
    case Opcode::Mul:
      return product(definition);
    case Opcode::Mad:
      return sum(product(definition), source(3));
    case Opcode::Shl:
      return is_shift ? times(a, Number::constant(int64_t{1} << b.min)) : any(8, a.zeros);
    case Opcode::Shr: {
      const Number shifted = read_as(a, type);
      if (!is_shift || (shifted.min < 0 && !is_signed(type))) return {};
      return {shifted.min >> b.min, shifted.max >> b.min, shifted.zeros - std::min<uint32_t>(shifted.zeros, b.min)};
    }
    case Opcode::And:
      return masked(a, b);
    case Opcode::Or:
    case Opcode::Xor:
      return combined(a, b);
    case Opcode::Div:
      return a.min >= 0 && b.min > 0 ? Number{a.min / b.max, a.max / b.min} : Number{};
    case Opcode::Bfe:
      return is_unsigned(type) && source(3).min >= 0 && source(3).max < 31 ? Number{0, (1 << source(3).max) - 1}
                                                                           : Number{};
    case Opcode::Rem:
      return b.min > 0 && (a.min >= 0 || is_unsigned(type)) ? Number{0, b.max - 1} : Number{};
    case Opcode::Min:
    case Opcode::Max: {
      if (!is_signed(type) && (a.min < 0 || b.min < 0)) return either(a, b);
      const auto pick = [&](int64_t x, int64_t y) {
        return definition.opcode == Opcode::Min ? std::min(x, y) : std::max(x, y);
      };
      return {pick(a.min, b.min), pick(a.max, b.max), std::min(a.zeros, b.zeros)};
    }
    case Opcode::Selp:
      return either(a, b);
    default:
      return {};
  }
}

Number Numbers::offset_of(const Instruction& definition) const {
  const uint32_t carriers = origins_.carriers(definition);
  const std::vector<Operand>& operands = definition.operands;
  if (carriers == 0) return definition.opcode == Opcode::Mov ? Number{} : Number::constant(0);
  if (definition.opcode == Opcode::Selp && carriers == 0b110) return either(offset(operands[1]), offset(operands[2]));
  if (!std::has_single_bit(carriers) || !is_plain_integer(definition)) return {};
  const int carrier = std::countr_zero(carriers);
  const Number carried = offset(operands[carrier]);
  switch (definition.opcode) {
    case Opcode::Mov:
    case Opcode::Cvta:
    case Opcode::Cvt:
      return carried;
    case Opcode::Add:
      return sum(carried, value(operands[3 - carrier]));
    case Opcode::Sub:
      return difference(carried, value(operands[2]));
    case Opcode::Mad:
      return sum(carried, product(definition));
    default:
      return {};
  }
}

}  // namespace cuvet::ptx
