#include "src/debuginfo/stack_slots.h"

#include "src/debuginfo/machine_code.h"
#include "src/debuginfo/owners.h"

namespace cuvet::debuginfo {
namespace {

// Where the declared variable that holds a slot starts, from the frame pointer.
std::optional<std::int64_t> start_of_variable(Object& object, Address pc, std::int64_t offset) {
  constexpr Address kFramePointer = Address{1} << 60;
  FrameState state{.cfa = kFramePointer + 2 * sizeof(Address)};
  state.registers[kRbp] = kFramePointer;
  const auto activations = object.debug_info().activations_at(pc);
  for (const Activation& activation : activations) {
    for (const Die& variable : variables_in(activation.scopes)) {
      const auto pieces = locate_variable(variable, {pc, 0, activations.back().function, &state});
      if (pieces.size() == 1 &&
          kFramePointer + offset - pieces[0].address < object.types().from(variable.type()).size) {
        return pieces[0].address - kFramePointer;
      }
    }
  }
  return std::nullopt;
}

// Whether the address that an instruction takes goes nowhere but into the next call, and that call is the toolkit's.
bool only_for_toolkit(Object& object, const Instruction& taking, Address function_end) {
  std::array<bool, kRegisterCount> holders{};
  holders[taking.register_at(0).value_or(kRax)] = true;
  for (const Instruction& instruction : Instructions(object, {taking.next(), function_end})) {
    if (instruction.is_jump()) return false;
    if (instruction.is_call()) {
      for (unsigned number = 0; number < kRegisterCount; ++number) {
        if (holders[number] && survives_calls(number)) return false;
      }
      return owner_of_symbol(callee_of(object, instruction).name) == Owner::Toolkit;
    }
    const auto to = instruction.register_at(0);
    const auto from = instruction.register_at(1);
    if (!from || !holders[*from]) continue;
    if (!to) return false;
    holders[*to] = true;
  }
  return false;
}

}  // namespace

bool is_private_slot(Object& object, Address pc, std::int64_t offset) {
  const Range function = object.file().function_around(pc);
  if (!object.file().uses_frame_pointer(pc)) return false;
  // Without debug information, any lower address that is taken may be that of an array or struct around the slot.
  const auto start = start_of_variable(object, pc, offset);
  for (const Instruction& instruction : Instructions(object, function)) {
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != ZYDIS_REGISTER_RBP) continue;
      const std::int64_t taken = operand.mem.disp.value;
      if (taken > offset || (start && taken < *start)) continue;
      if (operand.mem.index != ZYDIS_REGISTER_NONE) return false;
      if (instruction.is(ZYDIS_MNEMONIC_LEA) && instruction.register_at(0) != kRsp &&
          (taken == offset || !only_for_toolkit(object, instruction, function.end))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace cuvet::debuginfo
