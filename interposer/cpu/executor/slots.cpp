#include <algorithm>
#include <utility>

#include "interposer/cpu/executor/routine.h"

namespace cuvet::cpu {
namespace {

using ptx::kNone;

struct Life {
  uint32_t first = kNone, last = 0;     // Positions among all ops.
  std::vector<uint32_t> read_at_entry;  // Blocks that read it before they replace it.
  std::vector<uint32_t> replaced_in;

  void cover(uint32_t position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

class Liveness {
 public:
  explicit Liveness(const Draft& draft)
      : draft_(draft), lives_(draft.registers.size()), predecessors_(draft.blocks.size()) {
    for (uint32_t block = 0; block < draft.blocks.size(); ++block) scan(block);
    starts_.push_back(position_);
    std::vector<uint32_t> visited(draft.blocks.size(), kNone), replaces(draft.blocks.size(), kNone);
    for (uint32_t number = 0; number < lives_.size(); ++number) spread(number, visited, replaces);
  }

  const std::vector<Life>& lives() const { return lives_; }

 private:
  void scan(uint32_t index) {
    const DraftBlock& block = draft_.blocks[index];
    for (const uint32_t successor : {block.taken, block.next}) {
      if (successor != kNone) predecessors_[successor].push_back(index);
    }
    starts_.push_back(position_++);
    for (const DraftOp& op : block.ops) {
      read(op.guard, index);
      for (unsigned i = op.results; i < kMaxSlots; ++i) read(op.values[i], index);
      for (unsigned i = 0; i < op.results; ++i) {
        Life& life = lives_[op.values[i].bits];
        life.cover(position_);
        if (!op.guard.is_register() || draft_.registers[op.values[i].bits].is_temporary)
          life.replaced_in.push_back(index);
      }
      ++position_;
    }
  }

  void read(Value value, uint32_t block) {
    if (!value.is_register()) return;
    Life& life = lives_[value.bits];
    life.cover(position_);
    if (life.replaced_in.empty() || life.replaced_in.back() != block) life.read_at_entry.push_back(block);
  }

  // Walks back from each read to the writes that reach it. Both vectors mark blocks with the register's number.
  void spread(uint32_t number, std::vector<uint32_t>& visited, std::vector<uint32_t>& replaces) {
    Life& life = lives_[number];
    for (const uint32_t block : life.replaced_in) replaces[block] = number;
    for (std::vector<uint32_t>& pending = life.read_at_entry; !pending.empty();) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (std::exchange(visited[block], number) == number) continue;
      life.cover(starts_[block]);
      for (const uint32_t predecessor : predecessors_[block]) {
        life.cover(starts_[predecessor + 1] - 1);
        if (replaces[predecessor] != number) pending.push_back(predecessor);
      }
    }
  }

  const Draft& draft_;
  std::vector<Life> lives_;
  std::vector<std::vector<uint32_t>> predecessors_;
  std::vector<uint32_t> starts_;
  uint32_t position_ = 0;
};

// Slots of different widths lay their lanes out differently, so they never share bytes: a write by some lanes would
// damage what other lanes, waiting elsewhere, still need.
class SlotPool {
 public:
  int32_t take(Width width) {
    std::vector<int32_t>& spare = spare_[static_cast<size_t>(width)];
    if (spare.empty()) {
      const uint32_t size = slot_bytes(width);
      for (uint32_t part = 0; part < std::max<uint32_t>(1, sizeof(CacheLine) / size); ++part) {
        bytes_ += size;
        spare.push_back(-static_cast<int32_t>(bytes_));
      }
    }
    const int32_t slot = spare.back();
    spare.pop_back();
    return slot;
  }
  void give_back(Width width, int32_t slot) { spare_[static_cast<size_t>(width)].push_back(slot); }
  uint32_t bytes() const { return bytes_; }

 private:
  std::array<std::vector<int32_t>, 3> spare_;
  uint32_t bytes_ = 0;
};

}  // namespace

Slots allocate_slots(const Draft& draft) {
  const Liveness liveness(draft);
  // A register is born at twice its first position and dies just after twice its last.
  std::vector<std::pair<uint32_t, uint32_t>> events;
  for (uint32_t number = 0; number < draft.registers.size(); ++number) {
    if (const Life& life = liveness.lives()[number]; life.first != kNone) {
      events.emplace_back(2 * life.first, number);
      events.emplace_back(2 * life.last + 1, number);
    }
  }
  std::sort(events.begin(), events.end());
  Slots slots{.of_register = std::vector<int32_t>(draft.registers.size())};
  SlotPool pool;
  for (const auto& [time, number] : events) {
    if (time % 2 == 0) {
      slots.of_register[number] = pool.take(draft.registers[number].width);
    } else {
      pool.give_back(draft.registers[number].width, slots.of_register[number]);
    }
  }
  slots.bytes = pool.bytes();
  return slots;
}

}  // namespace cuvet::cpu
