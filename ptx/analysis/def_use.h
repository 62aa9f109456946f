// Which registers an instruction reads and writes.
#pragma once

#include <span>

#include "ptx/module.h"

namespace cuvet::ptx {

// The operand that an instruction writes: a Register, Sink, Vector, Pair or List. Null if it has none.
const Operand* destination(const Instruction& instruction);

template <typename Visitor>
void for_each_register(const Operand& operand, Visitor&& visit) {
  if (operand.is(Operand::Kind::Register)) visit(operand.index);
  for (const Operand& element : operand.elements) for_each_register(element, visit);
}

template <typename Visitor>
void for_each_written(const Instruction& instruction, Visitor&& visit) {
  if (const Operand* written = destination(instruction)) for_each_register(*written, visit);
}

// Includes the guard, and a destination that is accumulated into or written only in part.
template <typename Visitor>
void for_each_read(const Instruction& instruction, Visitor&& visit) {
  if (instruction.guard) visit(instruction.guard.predicate);
  const Operand* written = destination(instruction);
  for (const Operand& operand : instruction.operands) {
    if (&operand != written || operand.selector[0] || instruction.opcode == Opcode::Wgmma)
      for_each_register(operand, visit);
  }
}

// For each register, the instructions that write and read it, as ascending indices into the function's body.
class DefUse {
 public:
  explicit DefUse(const Function& function);

  std::span<const uint32_t> definitions(uint32_t reg) const { return definitions_.of(reg); }
  // An instruction that reads a register twice is listed twice.
  std::span<const uint32_t> uses(uint32_t reg) const { return uses_.of(reg); }
  // kNone unless there is exactly one, and it has no guard.
  uint32_t only_definition(uint32_t reg) const;

 private:
  struct Lists {
    std::vector<uint32_t> starts;
    std::vector<uint32_t> items;

    template <typename ForEach>
    Lists(const Function& function, ForEach for_each);
    std::span<const uint32_t> of(uint32_t reg) const {
      return {items.data() + starts[reg], items.data() + starts[reg + 1]};
    }
  };

  const Function& function_;
  Lists definitions_;
  Lists uses_;
};

}  // namespace cuvet::ptx
