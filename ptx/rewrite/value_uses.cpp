#include "ptx/rewrite/value_uses.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int kMaxDepth = 8;
constexpr int kMaxSteps = 256;

bool names(const Operand& operand, uint32_t reg) {
  bool found = false;
  for_each_register(operand, [&](uint32_t each) { found |= each == reg; });
  return found;
}

bool is_address_of(const Instruction& instruction, uint32_t reg) {
  return std::any_of(instruction.operands.begin(), instruction.operands.end(),
                     [&](const Operand& operand) { return operand.is(Kind::Address) && names(operand, reg); });
}

// Copies a value, or picks bits out of it.
bool passes_on(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Mov:
      return instruction.operands.size() == 2 && !instruction.operands[1].is(Kind::Vector);
    case Opcode::And:
      return instruction.operands.back().is(Kind::Integer);
    case Opcode::Cvt:
    case Opcode::Cvta:
    case Opcode::Shl:
    case Opcode::Shr:
    case Opcode::Bfe:
      return true;
    default:
      return false;
  }
}

bool computes(Opcode opcode) {
  using enum Opcode;
  constexpr std::array kArithmetic = {Abs, Add,   Clz, Cos,  Div, Dp2a, Dp4a,  Ex2, Fma, Lg2,  Mad, Mad24, Max, Min,
                                      Mul, Mul24, Neg, Popc, Rcp, Rem,  Rsqrt, Sad, Set, Setp, Sin, Sqrt,  Sub, Tanh};
  return std::find(kArithmetic.begin(), kArithmetic.end(), opcode) != kArithmetic.end();
}

// With -G even arithmetic is a call. A struct, which may have padding, is passed as an array of bytes.
bool is_scalar_argument(const Function& function, const Instruction& store) {
  if (store.opcode != Opcode::St || store.space() != Space::Param || !store.operands[0].elements.at(0).is(Kind::Local))
    return false;
  const uint32_t variable = store.operands[0].elements[0].index;
  return function.variables[variable].dimensions.empty() &&
         std::count(function.results.begin(), function.results.end(), variable) == 0;
}

uint32_t width_of(const Instruction& access) { return size_of(access.type()) * access.lanes(); }

}  // namespace

const Operand& loaded_lane(const Instruction& load, uint32_t lane) {
  return load.operands[0].is(Kind::Vector) ? load.operands[0].elements.at(lane) : load.operands[0];
}

uint32_t ValueUses::computed_lane(uint32_t at) {
  const Instruction& load = flow_.function.body[at];
  if (size_of(load.type()) > 8 || (load.lanes() > 1 && !load.operands[0].is(Kind::Vector))) return kNone;
  for (uint32_t lane = load.lanes(); lane-- > 0;) {
    const Operand& value = loaded_lane(load, lane);
    steps_left_ = kMaxSteps;
    if (value.is(Kind::Register) && is_computed_with(value.index, at, 0)) return lane;
  }
  return kNone;
}

bool ValueUses::always_follows(uint32_t use, uint32_t load) const {
  const uint32_t block = flow_.cfg.block_of(load);
  if (flow_.function.body[use].guard && flow_.function.body[use].guard != flow_.function.body[load].guard) return false;
  return flow_.cfg.block_of(use) == block ? use > load : flow_.cfg.post_dominates(flow_.cfg.block_of(use), block);
}

bool ValueUses::is_computed_with(uint32_t reg, uint32_t load, int depth) {
  for (const uint32_t at : flow_.def_use.uses(reg)) {
    if (depth == kMaxDepth || --steps_left_ < 0) return false;
    if (!always_follows(at, load)) continue;
    const Instruction& use = flow_.function.body[at];
    const bool is_atomic = use.opcode == Opcode::Atom || use.opcode == Opcode::Red;
    if (is_address_of(use, reg) || (is_atomic && !use.has("cas") && !use.has("exch"))) return true;
    if (computes(use.opcode) && has_effect(use, 0)) return true;
    if (is_scalar_argument(flow_.function, use)) return true;
    if (use.opcode == Opcode::St && is_array_element(load) && is_computed_tile(use)) return true;
    bool found = false;
    if (passes_on(use)) for_each_written(use, [&](uint32_t next) { found |= is_computed_with(next, load, depth + 1); });
    if (found) return true;
  }
  return false;
}

// Compilers compute both sides of a small condition, and then select one or combine the predicates.
bool ValueUses::has_effect(const Instruction& computation, int depth) const {
  if (depth == kMaxDepth || destination(computation) == nullptr) return true;
  bool found = false;
  for_each_written(computation, [&](uint32_t reg) {
    for (const uint32_t at : flow_.def_use.uses(reg)) {
      if (found || --steps_left_ < 0) return;
      const Instruction& use = flow_.function.body[at];
      const bool selects = use.opcode == Opcode::Selp && !names(use.operands.back(), reg);
      if (selects || (use.type() == Type::Pred && use.opcode != Opcode::Not && use.guard.predicate != reg)) continue;
      found = (!computes(use.opcode) && !passes_on(use)) || has_effect(use, depth + 1);
    }
  });
  return found;
}

// The fields of a struct are loaded through one register, at small distances.
bool ValueUses::is_array_element(uint32_t load) const {
  constexpr int64_t kLargestStruct = 64;
  const Instruction& instruction = flow_.function.body[load];
  const Operand& address = instruction.operands[1];
  if (instruction.lanes() > 1 || instruction.space() == Space::Shared || !address.elements[0].is(Kind::Register)) {
    return false;
  }
  const auto uses = flow_.def_use.uses(address.elements[0].index);
  return std::none_of(uses.begin(), uses.end(), [&](uint32_t at) {
    const Instruction& other = flow_.function.body[at];
    if (other.opcode != Opcode::Ld) return false;
    const int64_t distance = std::abs(other.operands.back().value - address.value);
    return distance != 0 && distance < kLargestStruct;
  });
}

// Whether `store` goes to a shared array of plain elements that the function computes with.
bool ValueUses::is_computed_tile(const Instruction& store) {
  if (store.space() != Space::Shared) return false;
  const Origin tile = origins_.of(store.operands[0]);
  if (tile.only_root() == nullptr) return false;
  const auto [known, is_new] = computed_tiles_.try_emplace({tile.roots[0].kind, tile.roots[0].index}, false);
  if (!is_new) return known->second;
  bool is_computed = false;
  for (uint32_t at = 0; at < flow_.function.body.size(); ++at) {
    const Instruction& access = flow_.function.body[at];
    const bool is_load = access.opcode == Opcode::Ld;
    if ((!is_load && access.opcode != Opcode::St) || access.space() != Space::Shared) continue;
    if (origins_.of(access.operands.at(is_load)).roots != tile.roots) continue;
    if (width_of(access) != width_of(store)) return false;
    is_computed = is_computed || (is_load && computed_lane(at) != kNone);
  }
  return known->second = is_computed;
}

}  // namespace cuvet::ptx
