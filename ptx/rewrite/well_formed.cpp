#include "ptx/rewrite/well_formed.h"

#include <algorithm>

#include "ptx/analysis/accesses.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;
using enum Opcode;

bool is_any(Opcode opcode, std::initializer_list<Opcode> opcodes) {
  return std::find(opcodes.begin(), opcodes.end(), opcode) != opcodes.end();
}

size_t fewest_operands(Opcode opcode) {
  if (is_any(opcode, {Abs, Cvt, Cvta, Ld, Ldu, Mov, Neg, Not, Red, St})) return 2;
  if (is_any(opcode, {Add, And, Atom, Div, Max, Min, Mul, Or, Rem, Setp, Shl, Shr, Sub, Xor})) return 3;
  return is_any(opcode, {Fma, Mad, Selp}) ? 4 : 0;
}

bool is_whole(const Operand& operand) {
  if (operand.is(Kind::Vector) && operand.elements.empty()) return false;
  return std::all_of(operand.elements.begin(), operand.elements.end(), is_whole);
}

bool is_well_formed(const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  const Opcode opcode = instruction.opcode;
  if (operands.size() < fewest_operands(opcode) || !std::all_of(operands.begin(), operands.end(), is_whole))
    return false;
  if (opcode == Bra) return operands[0].is(Kind::Label);
  if (is_any(opcode, {Red, St}) && !operands[0].is(Kind::Address)) return false;
  if (is_any(opcode, {Atom, Ld, Ldu})) {
    const size_t results = operands[0].is(Kind::Vector) ? operands[0].elements.size() : instruction.lanes();
    if (!operands[1].is(Kind::Address) || results != instruction.lanes()) return false;
  }
  const std::vector<MemoryAccess> accesses = memory_accesses(instruction);
  return std::none_of(accesses.begin(), accesses.end(), [](const MemoryAccess& access) { return access.width == 0; });
}

}  // namespace

void require_well_formed(const Module& module) {
  for (const Function& function : module.functions) {
    for (const Instruction& instruction : function.body) {
      if (!is_well_formed(instruction)) throw Error("`" + instruction.mnemonic + "` is malformed in " + function.name);
    }
  }
}

}  // namespace cuvet::ptx
