#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

struct MemoryAccess {
  enum class Kind : uint8_t { Read, Write, Atomic };

  uint32_t operand = 0;  // the Address among the instruction's operands
  Space space = Space::Generic;
  Kind kind = Kind::Read;
  uint32_t width = 0;      // bytes for one thread, which is also the alignment that it needs
  Type type = Type::None;  // of one lane; None for cp.async
  // cp.async's source has an operand that makes it read fewer bytes than `width`, or none.
  bool may_be_shorter = false;
};

// The accesses of ld, ldu, st, atom and red, and the two of cp.async, in every space, Param included.
std::vector<MemoryAccess> memory_accesses(const Instruction& instruction);

// True for the instructions that touch memory through an address in some other way: matrix, bulk and barrier forms.
bool has_other_access(const Instruction& instruction);

}  // namespace cuvet::ptx
