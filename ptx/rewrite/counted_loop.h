#pragma once

#include <map>
#include <span>

#include "ptx/rewrite/builder.h"

namespace cuvet::ptx {

// A loop of one basic block whose number of turns is known before it starts. An address that moves by even steps in it
// is valid in every turn if it is in the first and the last.
class CountedLoop {
 public:
  // `body` runs from the loop's label to its branch back, and must outlive the result.
  static std::optional<CountedLoop> find(std::span<const Instruction> body);

  bool writes(const Operand& operand) const {
    return operand.is(Operand::Kind::Register) && writers_.contains(operand.index);
  }
  // Of an operand as the instruction `at` of the body reads it.
  bool moves_evenly(uint32_t at, const Operand& operand) const { return motion_of(at, operand) <= Motion::Even; }

  // For each instruction of the body, its operands with registers that hold their values in one turn, as far as they
  // move evenly.
  using Turn = std::vector<std::vector<Operand>>;
  // Emits code, for just before the loop, that works out its first and last turn. Clears `valid` if the loop would
  // step over its end.
  std::pair<Turn, Turn> emit_ends(const Function& function, Builder& code, const Operand& valid) const;

 private:
  enum class Motion : uint8_t { None, Even, Other };
  using Registers = std::map<uint32_t, Operand>;

  // A value that is a register's at the start of the turn, plus something that is the same in every turn.
  struct Stride {
    uint32_t reg = kNone;
    std::optional<int64_t> constant;  // that something, if it is known
  };

  explicit CountedLoop(std::span<const Instruction> body) : body_(body) {}

  bool is_invariant(uint32_t at, const Operand& operand) const { return motion_of(at, operand) == Motion::None; }
  void classify();
  Motion result_motion(uint32_t at) const;
  Motion motion_of(uint32_t at, const Operand& operand) const;
  Stride stride_of(uint32_t at, const Operand& operand) const;
  uint32_t writer_before(uint32_t at, uint32_t reg) const;
  bool find_exit_test();
  Turn emit_turn(const Function& function, Builder& code, Registers& registers) const;
  Operand emit_further_turns(Builder& code, const Turn& first, const Operand& valid) const;

  std::span<const Instruction> body_;
  std::map<uint32_t, std::vector<uint32_t>> writers_;  // by register
  std::map<uint32_t, Stride> counters_;                // registers that each turn moves by the same step
  std::vector<Motion> motions_;                        // of each instruction's result

  // The loop goes on while the counter, operand `counter_` of the instruction `test_`, has not reached the other.
  uint32_t test_ = 0;
  uint32_t counter_ = 1;
  int64_t step_ = 0;
  enum class Until : uint8_t { Equal, Reached, Passed } until_ = Until::Equal;
};

}  // namespace cuvet::ptx
