#include "interposer/cpu/executor/routine.h"

#include <algorithm>
#include <map>

namespace cuvet::cpu {
namespace {

using ptx::kNone;

// Gives each block the branches that it needs at its place, with their target block as the immediate.
void join_blocks(std::vector<DraftBlock>& blocks) {
  for (uint32_t index = 0; index < blocks.size(); ++index) {
    DraftBlock& block = blocks[index];
    if (block.taken != kNone) {
      Op& branch = block.ops.back().op;
      if (block.taken == index + 1 || block.next <= index) {
        std::swap(block.taken, block.next);
        branch.guard_flip = ~branch.guard_flip;
      }
      branch.immediate = block.taken;
    }
    if (block.next != kNone && block.next != index + 1) {
      block.ops.push_back({.op = {.immediate = block.next, .control = Control::Branch}});
    }
  }
}

class Assembler {
 public:
  Assembler(const Draft& draft, Slots slots, Routine& routine) : slots_(std::move(slots)), routine_(routine) {
    uint32_t count = 0;
    for (const DraftBlock& block : draft.blocks) {
      starts_.push_back(count);
      count += block.ops.size();
    }
    routine.ops.resize(count);
    routine.register_bytes = slots_.bytes;
  }

  void add(const DraftOp& draft, bool starts_block) {
    const int64_t position = routine_.sources.size();
    Op op = draft.op;
    if (op.control == Control::Branch) op.immediate = starts_[op.immediate] - position;
    if (draft.guard.is_register()) op.guard = slots_.of_register[draft.guard.bits];
    for (unsigned i = 0; i < kMaxSlots; ++i) {
      const Value value = draft.values[i];
      if (value.is_register()) op.slots[i] = slots_.of_register[value.bits];
      if (value.is_constant()) op.slots[i] = (place_constant(value) - position) * sizeof(Op);
    }
    follow_or_lead(op, position, starts_block);
    routine_.ops[position] = op;
    routine_.sources.push_back(draft.source);
  }

 private:
  void follow_or_lead(Op& op, int64_t position, bool starts_block) {
    Op& leader = routine_.ops[leader_];
    if (!starts_block && op.control == Control::None && op.guard == 0 && leader.control == Control::None &&
        leader.instructions < UINT8_MAX) {
      op.control = Control::Plain;
      leader.instructions += op.instructions;
    } else {
      leader_ = position;
    }
  }

  int64_t place_constant(Value value) {
    std::vector<Op>& ops = routine_.ops;
    const auto [found, is_new] = constants_.try_emplace({value.width, value.bits}, ops.size());
    if (is_new) {
      ops.resize(ops.size() + round_up(slot_bytes(value.width), sizeof(Op)) / sizeof(Op));
      fill_slot(reinterpret_cast<std::byte*>(&ops[found->second]), value);
    }
    return found->second;
  }

  Slots slots_;
  Routine& routine_;
  std::vector<uint32_t> starts_;
  int64_t leader_ = 0;  // The last op that is not plain.
  std::map<std::pair<Width, uint64_t>, int64_t> constants_;
};

}  // namespace

void fill_slot(std::byte* slot, Value value) {
  if (value.width == Width::Wide) {
    std::fill_n(reinterpret_cast<uint64_t*>(slot), kWarpSize, value.bits);
  } else {
    std::fill_n(reinterpret_cast<uint32_t*>(slot), slot_bytes(value.width) / sizeof(uint32_t), value.bits);
  }
}

Routine assemble(Draft draft, Definition definition) {
  order_blocks(draft);
  simplify(draft);
  Slots slots = allocate_slots(draft);
  join_blocks(draft.blocks);
  Routine routine{.definition = definition};
  Assembler assembler(draft, std::move(slots), routine);
  for (const DraftBlock& block : draft.blocks) {
    for (const DraftOp& op : block.ops) assembler.add(op, &op == block.ops.data());
  }
  return routine;
}

}  // namespace cuvet::cpu
