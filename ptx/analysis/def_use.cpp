#include "ptx/analysis/def_use.h"

#include <numeric>

namespace cuvet::ptx {
namespace {

bool writes_first_operand(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Bra:
    case Opcode::Brx:
    case Opcode::Label:
    case Opcode::Nanosleep:
    case Opcode::Pmevent:
    case Opcode::Setmaxnreg:
    case Opcode::Stackrestore:
    case Opcode::Cp:
      return false;
    case Opcode::Bar:
    case Opcode::Barrier:
      return instruction.has("red");
    case Opcode::Call:
      return instruction.operands[0].is(Operand::Kind::List);
    case Opcode::Tcgen05:
      return instruction.has("ld");
    default:
      return !instruction.operands[0].is(Operand::Kind::Address) && !instruction.operands[0].is(Operand::Kind::Integer);
  }
}

}  // namespace

const Operand* destination(const Instruction& instruction) {
  return !instruction.operands.empty() && writes_first_operand(instruction) ? instruction.operands.data() : nullptr;
}

template <typename ForEach>
DefUse::Lists::Lists(const Function& function, ForEach for_each) : starts(function.registers.size() + 1) {
  for (const Instruction& instruction : function.body) for_each(instruction, [&](uint32_t reg) { ++starts[reg]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  items.resize(starts.back());
  for (uint32_t at = function.body.size(); at-- > 0;) {
    for_each(function.body[at], [&](uint32_t reg) { items[--starts[reg]] = at; });
  }
}

DefUse::DefUse(const Function& function)
    : function_(function),
      definitions_(function, [](const Instruction& instruction, auto visit) { for_each_written(instruction, visit); }),
      uses_(function, [](const Instruction& instruction, auto visit) { for_each_read(instruction, visit); }) {}

uint32_t DefUse::only_definition(uint32_t reg) const {
  const std::span<const uint32_t> all = definitions(reg);
  return all.size() == 1 && !function_.body[all[0]].guard ? all[0] : kNone;
}

}  // namespace cuvet::ptx
