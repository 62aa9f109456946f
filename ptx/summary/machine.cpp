// The machine's registers and arithmetic. Its memory is in machine_memory.cpp.
#include "ptx/summary/machine.h"

#include <algorithm>

#include "ptx/analysis/def_use.h"
#include "ptx/summary/arithmetic.h"

namespace cuvet::ptx {

using Kind = Operand::Kind;

uint32_t Machine::open(Frame& frame) {
  const uint32_t first = objects_.size();
  for (uint32_t i = 0; i < frame.function.variables.size(); ++i) {
    const Variable& variable = frame.function.variables[i];
    const bool is_on_stack = variable.space == Space::Local || variable.space == Space::Param;
    frame.addresses.push_back(is_on_stack ? e_.leaf(Op::Stack, objects_.size(), 64) : address_of(variable));
    if (is_on_stack) objects_.push_back({&frame.facts, i});
  }
  frame.registers.assign(frame.function.registers.size(), kNone);
  frame.state.registers.assign(frame.facts.varying_count, kNone);
  return first;
}

void Machine::bind_arguments(Frame& frame, const std::vector<ValueClass>& classes) {
  const std::vector<uint32_t>& parameters = frame.function.parameters;
  const std::vector<uint32_t> offsets = frame.function.parameter_offsets();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (const std::optional<Slot> slot = slot_at(frame.addresses[parameters[i]]))
      objects_[slot->object].argument_offset = offsets[i];
    const bool is_word = frame.function.variables[parameters[i]].size() == 8;
    if (!is_word || classes.size() != parameters.size() || classes[i] == ValueClass::Unknown) continue;
    const ExpressionId value = e_.leaf(Op::Argument, offsets[i], 64);
    e_.set_pointerhood(value, classes[i] == ValueClass::Pointer ? Pointerhood::Surely : Pointerhood::No);
    if (classes[i] != ValueClass::Pointer) e_.add_uses(value, classes[i] == ValueClass::Float ? kAsFloat : kAsInteger);
  }
}

void Machine::bind_call(Frame& caller, Frame& callee) {
  const auto bind = [&](const Operand* list, const std::vector<uint32_t>& variables) {
    for (size_t i = 0; list && i < std::min(list->elements.size(), variables.size()); ++i) {
      const Operand& operand = list->elements[i];
      const Variable& variable = callee.function.variables[variables[i]];
      if (operand.is(Kind::Local)) {
        callee.addresses[variables[i]] = caller.addresses[operand.index];
      } else if (variable.reg != kNone) {
        callee.value_of(variable.reg) =
            e_.resize(read(caller, operand, variable.type), bits_of(callee.function.registers[variable.reg].type));
      } else if (const std::optional<Slot> slot = slot_at(callee.addresses[variables[i]]);
                 slot && size_of(variable.type) <= 8) {
        callee.state.memory.store(e_, *slot, read(caller, operand, variable.type), variable.type);
      }
    }
  };
  const Call call(*caller.current);
  bind(call.arguments, callee.function.parameters);
  bind(call.results, callee.function.results);
  if (call.results) write(caller, *call.results, kNone);
}

ExpressionId Machine::address_of(const Variable& variable) {
  if (variable.is_dynamic_shared()) return e_.leaf(Op::DynamicShared, 0, 64);
  const size_t index = std::find(seen_.statics.begin(), seen_.statics.end(), &variable) - seen_.statics.begin();
  if (index == seen_.statics.size()) seen_.statics.push_back(&variable);
  return e_.leaf(Op::Static, index, 64);
}

ExpressionId Machine::guard(Frame& frame) {
  const Guard guard = frame.current->guard;
  if (!guard) return e_.truth(true);
  return read(frame, {.kind = Kind::Register, .negated = guard.negated, .index = guard.predicate}, Type::Pred);
}

ExpressionId Machine::read_special(Special special) {
  if (special != Special::Laneid) return e_.leaf(Op::Special, static_cast<int64_t>(special), 32);
  const auto times_plus = [&](ExpressionId outer, Special size, Special inner) {
    return e_.binary(Op::Add, e_.binary(Op::Mul, outer, read_special(size)), read_special(inner));
  };
  const ExpressionId row = times_plus(read_special(Special::TidZ), Special::NtidY, Special::TidY);
  return e_.with_constant(Op::And, times_plus(row, Special::NtidX, Special::TidX), 31);
}

ExpressionId Machine::read_register(Frame& frame, const Operand& operand) {
  const ExpressionId value = frame.value_of(operand.index);
  const uint8_t bits = bits_of(frame.function.registers[operand.index].type);
  if (value == kNone || operand.selector[0] || (operand.negated && bits != 1)) return e_.unknown(bits);
  return operand.negated ? e_.negation(value) : value;
}

// Type::None leaves a value as wide as it is.
ExpressionId Machine::read(Frame& frame, const Operand& operand, Type type) {
  ExpressionId value = kNone;
  switch (operand.kind) {
    case Kind::Integer:
    case Kind::Float32:
    case Kind::Float64:
      return e_.constant(operand.value, type == Type::None ? 64 : bits_of(type));
    case Kind::Register:
      value = read_register(frame, operand);
      break;
    case Kind::Special:
      value = read_special(static_cast<Special>(operand.index));
      break;
    case Kind::Global:
      value = address_of(frame.module.variables[operand.index]);
      break;
    case Kind::Local:
      value = frame.addresses[operand.index];
      break;
    case Kind::Address:
      value = read(frame, operand.elements[0], Type::None);
      break;
    default:
      return e_.unknown(bits_of(type));
  }
  value = e_.with_constant(Op::Add, value, operand.value);
  return type == Type::None ? value : e_.resize(value, bits_of(type));
}

// kNone writes an unknown value to each register of the operand.
void Machine::write(Frame& frame, const Operand& operand, ExpressionId value, bool is_signed) {
  const bool is_known = value != kNone && operand.is(Kind::Register) && !operand.selector[0];
  const Type type = frame.current->type();
  const uint8_t made_as = is_float(type) ? kAsFloat : is_untyped(type) ? 0 : kAsInteger;
  const ExpressionId condition = guard(frame);
  for_each_register(operand, [&](uint32_t reg) {
    const uint8_t bits = bits_of(frame.function.registers[reg].type);
    const ExpressionId fresh = is_known ? e_.resize(value, bits, is_signed) : e_.unknown(bits);
    if (!is_known && frame.current->opcode != Opcode::Ld && frame.current->opcode != Opcode::Mov)
      e_.add_uses(fresh, made_as);
    ExpressionId& held = frame.value_of(reg);
    held = held == kNone ? fresh : e_.select(condition, fresh, held);
  });
}

// mov also packs registers into a wider one, and unpacks it.
void Machine::move(Frame& frame) {
  const Operand& to = frame.current->operands[0];
  const Operand& from = frame.current->operands[1];
  const Type type = frame.current->type();
  const size_t lanes = to.elements.size() + from.elements.size();
  if (lanes == 0) return write(frame, to, read(frame, from, type));
  if (size_of(type) > 8 || size_of(type) < lanes || frame.current->lanes() > 1) return write(frame, to, kNone);
  const uint32_t size = size_of(type) / lanes;
  ExpressionId whole = to.elements.empty() ? kNone : read(frame, from, type);
  if (whole != kNone) e_.add_uses(whole, kBytes);
  for (size_t i = 0; i < to.elements.size(); ++i) write(frame, to.elements[i], e_.part(whole, i * size, size));
  if (whole != kNone) return;
  for (const Operand& element : from.elements) {
    const ExpressionId piece = e_.resize(read(frame, element, Type::None), size * 8);
    e_.add_uses(piece, kStored);
    whole = whole == kNone ? piece : e_.join(whole, piece);
  }
  write(frame, to, whole);
}

void Machine::calculate(Frame& frame) {
  const Instruction& instruction = *frame.current;
  const Operand* result = destination(instruction);
  if (!result) return;
  std::vector<ExpressionId> sources;
  for (size_t i = 1; i < instruction.operands.size(); ++i)
    sources.push_back(read(frame, instruction.operands[i], source_type(instruction, i)));
  const uint8_t uses = uses_by(e_, instruction, sources);
  for (size_t i = 1; i < instruction.operands.size(); ++i) {
    for_each_register(instruction.operands[i], [&](uint32_t reg) {
      if (frame.value_of(reg) != kNone) e_.add_uses(frame.value_of(reg), uses);
    });
  }
  write(frame, *result, compute(e_, instruction, sources), is_signed(instruction.type()));
}

void Machine::execute(Frame& frame) {
  const Instruction& instruction = *frame.current;
  const std::vector<MemoryAccess> accesses = memory_accesses(instruction);
  for (const MemoryAccess& each : accesses) access(frame, each);
  if (!accesses.empty()) return;
  if (has_other_access(instruction) && (instruction.space() != Space::Shared || instruction.space(1) != Space::Generic))
    seen_.is_complete = false;
  instruction.opcode == Opcode::Mov&& instruction.operands.size() == 2 ? move(frame) : calculate(frame);
}

}  // namespace cuvet::ptx
