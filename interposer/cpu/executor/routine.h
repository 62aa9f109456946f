// A decoded function, and the draft that it is assembled from.
#pragma once

#include <vector>

#include "interposer/cpu/executor/op.h"
#include "ptx/module.h"

namespace cuvet::cpu {

// A function's definition.
struct Definition {
  const ptx::Module* module = nullptr;
  const ptx::Function* function = nullptr;
};

struct Routine {
  Definition definition;
  std::vector<Op> ops;                           // Followed by their constants, in elements of the same vector.
  std::vector<const ptx::Instruction*> sources;  // For each op; null for one that only joins blocks.
  uint32_t register_bytes = 0;
};

// An operand of a draft op: a register that has no slot yet, or a constant.
struct Value {
  enum class Kind : uint8_t { None, Register, Constant };
  Kind kind = Kind::None;
  Width width = Width::Word;
  uint64_t bits = 0;  // A register's number.

  bool is_register() const { return kind == Kind::Register; }
  bool is_constant() const { return kind == Kind::Constant; }
  bool operator==(const Value&) const = default;
};

constexpr Value constant(uint64_t bits, Width width = Width::Word) {
  return {Value::Kind::Constant, width, width == Width::Wide ? bits : static_cast<uint32_t>(bits)};
}

struct DraftOp {
  Op op;
  std::array<Value, kMaxSlots> values{};
  Value guard;
  uint8_t results = 0;   // How many of the values are written.
  bool is_pure = false;  // It can go if nothing reads its results.
  bool is_copy = false;
  bool writes_early = false;  // It may read a source after it has written a result, so they cannot be one register.
  const ptx::Instruction* source = nullptr;
};

struct DraftBlock {
  std::vector<DraftOp> ops;  // Only the last can be a branch.
  uint32_t taken = ptx::kNone;
  uint32_t next = ptx::kNone;
};

struct DraftRegister {
  Width width;
  bool is_temporary;  // It lives within one instruction, so even a guarded write replaces all that matters of it.
};

struct Draft {
  std::vector<DraftBlock> blocks;  // The first is the entry, and nothing branches to it.
  std::vector<DraftRegister> registers;
};

// Drops unreachable blocks, and orders the rest so that a loop is contiguous, ends in its only backward branch, and
// precedes its exits. Lanes then reconverge by always running those that are furthest behind.
void order_blocks(Draft& draft);

// Removes copies and ops whose results nothing reads.
void simplify(Draft& draft);

struct Slots {
  std::vector<int32_t> of_register;
  uint32_t bytes = 0;
};

// Registers that are never live together share a slot, which keeps a warp's frame in the cache.
Slots allocate_slots(const Draft& draft);

Routine assemble(Draft draft, Definition definition);

// Writes a constant into every lane of a slot.
void fill_slot(std::byte* slot, Value value);

}  // namespace cuvet::cpu
