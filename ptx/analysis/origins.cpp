#include "ptx/analysis/origins.h"

#include <algorithm>
#include <utility>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

// Chains of copies and of loads are followed this far.
constexpr int kMaxSteps = 32;

bool is_variable(const Operand& operand) { return operand.is(Kind::Global) || operand.is(Kind::Local); }
bool is_null(const Operand& operand) { return operand.is(Kind::Integer) && operand.value == 0; }

// `p & ~15` is still a pointer, and `p & 15` is not.
bool keeps_address(const Operand& mask, Type type) {
  const uint64_t high_bits = size_of(type) == 8 ? 0x7FFF'0000'0000 : 0xFF'0000;
  return mask.is(Kind::Integer) && (mask.value & high_bits) == high_bits;
}

bool merge(Origin& into, const Origin& from) {
  const auto before = std::pair(into.roots.size(), into.is_open);
  into.is_open |= from.is_open;
  for (const Root& root : from.roots) {
    if (std::find(into.roots.begin(), into.roots.end(), root) != into.roots.end()) continue;
    if (into.roots.size() < Origin::kMaxRoots) {
      into.roots.push_back(root);
    } else {
      into.is_open = true;
    }
  }
  return before != std::pair(into.roots.size(), into.is_open);
}

int64_t wrapping_sum(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }

int64_t lane_offset(const Instruction& load, uint32_t reg) {
  const std::vector<Operand>& lanes = load.operands[0].elements;
  return (std::find(lanes.begin(), lanes.end(), Operand::reg(reg)) - lanes.begin()) * size_of(load.type());
}

}  // namespace

// Calls step(instruction, written register) for every definition, and again whenever step has returned true for a
// register that the instruction reads.
template <typename Step>
void Origins::until_stable(Step step) {
  std::vector<uint32_t> queue(function_.body.size());
  std::vector<bool> is_queued(queue.size(), true);
  for (uint32_t at = 0; at < queue.size(); ++at) queue[at] = at;
  for (size_t next = 0; next < queue.size(); ++next) {
    const uint32_t at = queue[next];
    is_queued[at] = false;
    for_each_written(function_.body[at], [&](uint32_t reg) {
      const Type type = function_.registers[reg].type;
      if (!is_integer(type) || size_of(type) < 4 || !step(at, reg)) return;
      for (const uint32_t use : def_use_.uses(reg)) {
        if (!is_queued[use]) queue.push_back(use);
        is_queued[use] = true;
      }
    });
  }
}

Origins::Origins(const Module& module, const Function& function, const DefUse& def_use)
    : module_(module),
      function_(function),
      def_use_(def_use),
      strengths_(function.registers.size()),
      origins_(function.registers.size()) {
  for (const uint32_t parameter : function.parameters) {
    const uint32_t reg = function.variables[parameter].reg;
    if (reg == kNone) continue;
    strengths_[reg] = Strength::Maybe;
    origins_[reg].roots = {{Root::Kind::Parameter, parameter}};
  }
  std::vector<bool> is_followed(function.registers.size());
  for (const Instruction& instruction : function.body) {
    for (const Operand& operand : instruction.operands) {
      const bool is_address = operand.is(Kind::Address) && operand.elements.size() == 1;
      if (is_address || instruction.opcode == Opcode::Cvta)
        for_each_register(operand, [&](uint32_t reg) { is_followed[reg] = true; });
    }
  }
  until_stable([&](uint32_t at, uint32_t reg) {
    Strength found = derive(function.body[at]).strength;
    if (found == Strength::Maybe && is_followed[reg]) found = Strength::Pointer;
    if (found <= strengths_[reg]) return false;
    strengths_[reg] = found;
    return true;
  });
  until_stable([&](uint32_t at, uint32_t reg) {
    return strengths_[reg] != Strength::Number && merge(origins_[reg], origin_at(at, reg));
  });
}

Origins::Strength Origins::strength(const Operand& operand) const {
  if (operand.is(Kind::Register)) return strengths_[operand.index];
  if (!is_variable(operand)) return Strength::Number;
  return module_.variable(function_, operand).space == Space::Global ? Strength::Pointer : Strength::Window;
}

Origins::Derivation Origins::derive(const Instruction& instruction) const {
  const std::vector<Operand>& operands = instruction.operands;
  const auto from = [&](uint32_t index) {
    const Strength source = index < operands.size() ? strength(operands[index]) : Strength::Number;
    return Derivation{source, source == Strength::Number ? 0 : 1U << index};
  };
  const auto if_wide = [&] {
    return Derivation{size_of(instruction.type()) == 8 ? Strength::Maybe : Strength::Number};
  };
  if (operands.size() < 2) return {};
  switch (instruction.opcode) {
    case Opcode::Mov:
      if (operands[0].is(Kind::Vector)) return {};
      return operands[1].is(Kind::Vector) ? if_wide() : from(1);
    case Opcode::Cvta:
      return {instruction.has("to") && instruction.space() != Space::Global ? Strength::Window : Strength::Pointer,
              from(1).carriers};
    case Opcode::Cvt: {
      const bool is_copy =
          size_of(instruction.type(0)) == 8 && size_of(instruction.type(1)) == 8 && is_integer(instruction.type(1));
      return is_copy || from(1).strength == Strength::Window ? from(1) : Derivation{};
    }
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::Xor:
      return operands.size() == 3 ? derive_sum(instruction) : Derivation{};
    case Opcode::Sub:
      // Less a pointer it is a distance, and less what might be one, it might be.
      if (from(2).strength == Strength::Number) return from(1);
      if (from(2).strength > Strength::Maybe) return {};
      return size_of(instruction.type()) < 8
                 ? from(1)
                 : Derivation{std::min(from(1).strength, Strength::Maybe), from(1).carriers};
    case Opcode::Mad:
      return from(3);
    case Opcode::And:
      return operands.size() == 3 && keeps_address(operands[2], instruction.type()) ? from(1) : Derivation{};
    case Opcode::Selp:
    case Opcode::Min:
    case Opcode::Max:
      return operands.size() >= 3 ? derive_choice(instruction) : Derivation{};
    case Opcode::Ld:
    case Opcode::Ldu:
    case Opcode::Call:
      return {Strength::Maybe};
    case Opcode::Atom:
      return if_wide();
    case Opcode::Alloca:
    case Opcode::Mapa:
      return {Strength::Pointer};
    default:
      return {};
  }
}

Origins::Derivation Origins::derive_sum(const Instruction& instruction) const {
  const Strength a = strength(instruction.operands[1]);
  const Strength b = strength(instruction.operands[2]);
  if (a == b) return {a, a == Strength::Number ? 0U : 0b110U};
  return a > b ? Derivation{a, 0b010} : Derivation{b, 0b100};
}

Origins::Derivation Origins::derive_choice(const Instruction& instruction) const {
  const Strength a = strength(instruction.operands[1]);
  const Strength b = strength(instruction.operands[2]);
  return {std::max(a, b), (a == Strength::Number ? 0U : 0b010U) | (b == Strength::Number ? 0U : 0b100U)};
}

uint32_t Origins::carriers(const Instruction& instruction) const { return derive(instruction).carriers; }

Origin Origins::origin_at(uint32_t at, uint32_t reg) const {
  const Instruction& instruction = function_.body[at];
  const Derivation derived = derive(instruction);
  if (derived.carriers == 0 && derived.strength != Strength::Number) return {{root_at(at, reg)}};
  const Opcode opcode = instruction.opcode;
  const bool is_choice = opcode == Opcode::Selp || opcode == Opcode::Min || opcode == Opcode::Max;
  Origin origin;
  for (uint32_t i = 1; i < std::min<size_t>(instruction.operands.size(), 4); ++i) {
    if (derived.carriers >> i & 1) {
      merge(origin, of(instruction.operands[i]));
    } else if (is_choice ? i < 3 : derived.carriers == 0) {
      origin.is_open |= !is_null(instruction.operands[i]);
    }
  }
  return origin;
}

Root Origins::root_at(uint32_t at, uint32_t reg) const {
  const Instruction& instruction = function_.body[at];
  if (instruction.opcode == Opcode::Call) return {Root::Kind::CallResult, at};
  if (instruction.opcode != Opcode::Ld && instruction.opcode != Opcode::Ldu && instruction.opcode != Opcode::Atom)
    return {Root::Kind::Other, at};
  const int64_t lane = lane_offset(instruction, reg);
  const std::optional<Operand> source =
      instruction.space() == Space::Param ? constant_address(instruction.operands[1]) : std::nullopt;
  if (!source || !source->is(Kind::Local)) return {Root::Kind::Loaded, at, lane};
  const std::vector<uint32_t>& parameters = function_.parameters;
  if (std::find(parameters.begin(), parameters.end(), source->index) == parameters.end())
    return {Root::Kind::CallResult, at, lane};
  return {Root::Kind::Parameter, source->index, wrapping_sum(source->value, lane)};
}

Origin Origins::of(const Operand& operand) const {
  switch (operand.kind) {
    case Kind::Address:
      return of(operand.elements[0]);
    case Kind::Register:
      return origins_[operand.index];
    case Kind::Global:
      return {{{Root::Kind::Global, operand.index}}};
    case Kind::Local:
      return {{{Root::Kind::Local, operand.index}}};
    default:
      return {};
  }
}

std::optional<Operand> Origins::constant_address(const Operand& operand) const {
  const Operand* current = &operand;
  int64_t offset = 0;
  for (int step = 0; step < kMaxSteps; ++step) {
    offset = wrapping_sum(offset, current->value);
    if (is_variable(*current)) return Operand{.kind = current->kind, .index = current->index, .value = offset};
    if (current->is(Kind::Address)) {
      current = current->elements.data();
      continue;
    }
    const uint32_t at = current->is(Kind::Register) ? def_use_.only_definition(current->index) : kNone;
    if (at == kNone) break;
    const Instruction& definition = function_.body[at];
    const std::vector<Operand>& operands = definition.operands;
    if (definition.opcode == Opcode::Add && operands.size() == 3 && operands[2].is(Kind::Integer)) {
      offset = wrapping_sum(offset, operands[2].value);
    } else if ((definition.opcode != Opcode::Mov && definition.opcode != Opcode::Cvta) || operands.size() != 2 ||
               !operands[0].is(Kind::Register)) {
      break;
    }
    current = &operands[1];
  }
  return std::nullopt;
}

const Operand* Origins::first_stored(const Operand& slot) const {
  for (const Instruction& store : function_.body) {
    if (store.opcode == Opcode::St && store.operands.size() > 1 && strength(store.operands[1]) != Strength::Number &&
        constant_address(store.operands[0]) == slot)
      return &store.operands[1];
  }
  return nullptr;
}

std::optional<uint32_t> Origins::argument_offset(Root root) const {
  for (int step = 0; step < kMaxSteps && root.kind == Root::Kind::Loaded; ++step) {
    const Operand& address = function_.body[root.index].operands[1];
    std::optional<Operand> slot = constant_address(address);
    if (slot) slot->value = wrapping_sum(slot->value, root.offset);
    const Operand* source = slot ? first_stored(*slot) : &address;
    const Origin origin = source ? of(*source) : Origin{};
    if (!origin.only_root()) return std::nullopt;
    root = origin.roots[0];
  }
  if (root.kind != Root::Kind::Parameter) return std::nullopt;
  const std::vector<uint32_t>& parameters = function_.parameters;
  const size_t position = std::find(parameters.begin(), parameters.end(), root.index) - parameters.begin();
  return function_.parameter_offsets()[position] + static_cast<uint32_t>(root.offset);
}

}  // namespace cuvet::ptx
