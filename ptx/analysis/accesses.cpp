#include "ptx/analysis/accesses.h"

namespace cuvet::ptx {
namespace {

using Kind = MemoryAccess::Kind;

bool is_address(const Instruction& instruction, uint32_t operand) {
  return operand < instruction.operands.size() && instruction.operands[operand].is(Operand::Kind::Address);
}

std::vector<MemoryAccess> typed_access(const Instruction& instruction, uint32_t operand, Kind kind) {
  if (instruction.operands.size() < 2 || !is_address(instruction, operand) || instruction.has("bulk")) return {};
  const Type type = instruction.type();
  return {{operand, instruction.space(), kind, size_of(type) * instruction.lanes(), type}};
}

std::vector<MemoryAccess> asynchronous_copy(const Instruction& copy) {
  if (!(copy.has("ca") || copy.has("cg")) || copy.operands.size() < 3 || !is_address(copy, 0) || !is_address(copy, 1))
    return {};
  const auto width = static_cast<uint32_t>(copy.operands[2].value);
  const bool has_source_size = copy.operands.size() > (copy.has("L2::cache_hint") ? 4 : 3);
  const bool is_whole = !has_source_size || copy.operands[3] == copy.operands[2];
  return {{0, Space::Shared, Kind::Write, width}, {1, Space::Global, Kind::Read, width, Type::None, !is_whole}};
}

}  // namespace

std::vector<MemoryAccess> memory_accesses(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Ld:
    case Opcode::Ldu:
      return typed_access(instruction, 1, Kind::Read);
    case Opcode::St:
      return typed_access(instruction, 0, Kind::Write);
    case Opcode::Atom:
      return typed_access(instruction, 1, Kind::Atomic);
    case Opcode::Red:
      return typed_access(instruction, 0, Kind::Atomic);
    case Opcode::Cp:
      return asynchronous_copy(instruction);
    default:
      return {};
  }
}

bool has_other_access(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Cp:
    case Opcode::Ldmatrix:
    case Opcode::Mbarrier:
    case Opcode::Multimem:
    case Opcode::St:
    case Opcode::Stmatrix:
    case Opcode::Tensormap:
    case Opcode::Wmma:
      return (is_address(instruction, 0) || is_address(instruction, 1)) && memory_accesses(instruction).empty();
    default:
      return false;
  }
}

}  // namespace cuvet::ptx
