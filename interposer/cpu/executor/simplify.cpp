#include <algorithm>

#include "interposer/cpu/executor/routine.h"

namespace cuvet::cpu {
namespace {

template <typename Visit>
void for_each_read(DraftOp& op, Visit visit) {
  if (op.guard.is_register()) visit(op.guard);
  for (unsigned i = op.results; i < kMaxSlots; ++i) {
    if (op.values[i].is_register()) visit(op.values[i]);
  }
}

std::vector<uint32_t> count_writes(const Draft& draft) {
  std::vector<uint32_t> writes(draft.registers.size());
  for (const DraftBlock& block : draft.blocks) {
    for (const DraftOp& op : block.ops) {
      for (unsigned i = 0; i < op.results; ++i) ++writes[op.values[i].bits];
    }
  }
  return writes;
}

std::vector<uint32_t> count_reads(Draft& draft) {
  std::vector<uint32_t> reads(draft.registers.size());
  for (DraftBlock& block : draft.blocks) {
    for (DraftOp& op : block.ops) for_each_read(op, [&](Value value) { ++reads[value.bits]; });
  }
  return reads;
}

std::vector<bool> blocks_in_loops(const Draft& draft) {
  std::vector<bool> in_loop(draft.blocks.size());
  uint32_t reach = ptx::kNone;
  for (uint32_t index = draft.blocks.size(); index-- > 0;) {
    reach = std::min({reach, draft.blocks[index].taken, draft.blocks[index].next});
    in_loop[index] = reach <= index;
  }
  return in_loop;
}

// A register whose only write copies a constant, or a register that is written once outside any loop, is that value.
void forward_copies(Draft& draft) {
  const std::vector<uint32_t> writes = count_writes(draft);
  const std::vector<bool> in_loop = blocks_in_loops(draft);
  std::vector<Value> same_as(draft.registers.size());
  std::vector<bool> is_settled(draft.registers.size());
  for (uint32_t index = 0; index < draft.blocks.size(); ++index) {
    for (DraftOp& op : draft.blocks[index].ops) {
      for_each_read(op, [&](Value& value) {
        const Value other = same_as[value.bits];
        if (other.is_register() || (other.is_constant() && &value != &op.guard)) value = other;
      });
      if (op.results != 1 || writes[op.values[0].bits] != 1) continue;
      is_settled[op.values[0].bits] = !in_loop[index] && !draft.registers[op.values[0].bits].is_temporary;
      if (op.is_copy && (op.values[1].is_constant() || is_settled[op.values[1].bits]))
        same_as[op.values[0].bits] = op.values[1];
    }
  }
}

bool mentions(const DraftOp& op, Value value) {
  return op.guard == value || std::find(op.values.begin(), op.values.end(), value) != op.values.end();
}

// Has the op that made the copy's source write to the copy's target instead.
bool write_in_place(std::vector<DraftOp>& earlier, const DraftOp& copy) {
  const Value target = copy.values[0];
  for (auto op = earlier.rbegin(); op != earlier.rend() && op->source == copy.source; ++op) {
    const std::span results = std::span(op->values).first(op->results);
    if (const auto made = std::find(results.begin(), results.end(), copy.values[1]); made != results.end()) {
      const bool conflicts =
          op->writes_early ? mentions(*op, target) : std::count(results.begin(), results.end(), target) != 0;
      if (conflicts || op->guard != copy.guard) return false;
      *made = target;
      return true;
    }
    if (mentions(*op, target)) break;
  }
  return false;
}

void drop_final_copies(Draft& draft) {
  const std::vector<uint32_t> reads = count_reads(draft);
  for (DraftBlock& block : draft.blocks) {
    std::vector<DraftOp> kept;
    kept.reserve(block.ops.size());
    for (const DraftOp& op : block.ops) {
      const Value source = op.values[1];
      const bool is_last_use =
          op.is_copy && source.is_register() && draft.registers[source.bits].is_temporary && reads[source.bits] == 1;
      if (!is_last_use || !write_in_place(kept, op)) kept.push_back(op);
    }
    block.ops = std::move(kept);
  }
}

void drop_unread(Draft& draft) {
  std::vector<uint32_t> reads = count_reads(draft);
  const std::vector<uint32_t> writes = count_writes(draft);
  for (size_t index = draft.blocks.size(); index-- > 0;) {
    std::vector<DraftOp>& ops = draft.blocks[index].ops;
    const auto kept = std::remove_if(ops.rbegin(), ops.rend(), [&](DraftOp& op) {
      const bool copies_nothing = op.is_copy && op.values[1].is_register() && writes[op.values[1].bits] == 0;
      if (!copies_nothing && (!op.is_pure || reads[op.values[0].bits] != 0)) return false;
      for_each_read(op, [&](Value value) { --reads[value.bits]; });
      return true;
    });
    ops.erase(ops.begin(), kept.base());
  }
}

}  // namespace

void simplify(Draft& draft) {
  drop_unread(draft);
  drop_final_copies(draft);
  forward_copies(draft);
  drop_unread(draft);
}

}  // namespace cuvet::cpu
