#include "ptx/rewrite/counted_loop.h"

#include <algorithm>
#include <bit>

#include "ptx/analysis/def_use.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int64_t kLargestStep = 1 << 24;

bool is_plain(const Operand& operand) { return !operand.selector[0] && !operand.negated && operand.elements.empty(); }

bool is_integer_arithmetic(const Instruction& instruction) {
  return !instruction.guard && is_integer(instruction.type()) && instruction.operands.size() >= 2 &&
         instruction.operands[0].is(Kind::Register) && !instruction.has("sat") && !instruction.has("hi") &&
         std::all_of(instruction.operands.begin(), instruction.operands.end(), is_plain);
}

}  // namespace

std::optional<CountedLoop> CountedLoop::find(std::span<const Instruction> body) {
  CountedLoop loop(body);
  for (uint32_t at = 0; at < body.size(); ++at) {
    for_each_written(body[at], [&](uint32_t reg) { loop.writers_[reg].push_back(at); });
  }
  // Counters are told by what is invariant, and what moves evenly by the counters.
  loop.classify();
  for (const auto& [reg, writers] : loop.writers_) {
    if (const Stride stride = loop.stride_of(body.size(), Operand::reg(reg)); stride.reg == reg)
      loop.counters_[reg] = stride;
  }
  loop.classify();
  return loop.find_exit_test() ? std::optional(std::move(loop)) : std::nullopt;
}

uint32_t CountedLoop::writer_before(uint32_t at, uint32_t reg) const {
  const std::vector<uint32_t>& writers = writers_.at(reg);
  const auto next = std::lower_bound(writers.begin(), writers.end(), at);
  return next == writers.begin() ? kNone : *std::prev(next);
}

CountedLoop::Motion CountedLoop::motion_of(uint32_t at, const Operand& operand) const {
  if (operand.is(Kind::Special))
    return operand.index <= static_cast<uint32_t>(Special::NctaidZ) ? Motion::None : Motion::Other;
  if (!writes(operand)) return Motion::None;
  const uint32_t writer = writer_before(at, operand.index);
  if (writer != kNone) return motions_[writer];
  return counters_.contains(operand.index) ? Motion::Even : Motion::Other;
}

CountedLoop::Motion CountedLoop::result_motion(uint32_t at) const {
  const Instruction& instruction = body_[at];
  if (!is_integer_arithmetic(instruction)) return Motion::Other;
  std::array<Motion, 4> sources{};
  for (size_t i = 1; i < std::min(instruction.operands.size(), sources.size()); ++i)
    sources[i] = motion_of(at, instruction.operands[i]);
  const Motion most = *std::max_element(sources.begin(), sources.end());
  switch (instruction.opcode) {
    case Opcode::Mov:
    case Opcode::Cvta:
    case Opcode::Add:
    case Opcode::Sub:
      return most;
    case Opcode::Cvt:
      return is_integer(instruction.type(1)) && size_of(instruction.type()) >= size_of(instruction.type(1))
                 ? most
                 : Motion::Other;
    case Opcode::Mul:
    case Opcode::Mad:
      return sources[1] == Motion::None || sources[2] == Motion::None ? most : Motion::Other;
    case Opcode::Shl:
      return sources[2] == Motion::None ? most : Motion::Other;
    default:
      return Motion::Other;
  }
}

void CountedLoop::classify() {
  motions_.clear();
  for (uint32_t at = 0; at < body_.size(); ++at) motions_.push_back(result_motion(at));
}

CountedLoop::Stride CountedLoop::stride_of(uint32_t at, const Operand& operand) const {
  std::optional<int64_t> constant = 0;
  for (const Operand* value = &operand;
       value->is(Kind::Register) && value->value == 0 && writers_.contains(value->index);) {
    at = writer_before(at, value->index);
    if (at == kNone) return {value->index, constant};
    const Instruction& writer = body_[at];
    if (!is_integer_arithmetic(writer)) break;
    value = &writer.operands[1];
    if (writer.opcode == Opcode::Mov) continue;
    if (writer.opcode != Opcode::Add || writer.operands.size() != 3) break;
    const Operand* added = &writer.operands[2];
    if (!is_invariant(at, *added)) std::swap(value, added);
    if (!is_invariant(at, *added)) break;
    const bool is_known =
        constant && added->is(Kind::Integer) && added->value > -kLargestStep && added->value < kLargestStep;
    constant = is_known ? std::optional(*constant + added->value) : std::nullopt;
  }
  return {};
}

bool CountedLoop::find_exit_test() {
  const Guard guard = body_.back().guard;
  if (!guard || !writers_.contains(guard.predicate)) return false;
  test_ = writer_before(body_.size(), guard.predicate);
  const Instruction& test = body_[test_];
  if (test.opcode != Opcode::Setp || test.operands.size() != 3 || !is_integer_arithmetic(test) ||
      size_of(test.type()) < 4) {
    return false;
  }
  counter_ = is_invariant(test_, test.operands[1]) ? 2 : 1;
  const auto counter = counters_.find(stride_of(test_, test.operands[counter_]).reg);
  if (counter == counters_.end() || !is_invariant(test_, test.operands[3 - counter_])) return false;
  step_ = counter->second.constant.value_or(0);

  // Whether the loop goes on with the counter below, at and above its limit.
  bool below = test.has("lt") || test.has("le") || test.has("ne");
  bool above = test.has("gt") || test.has("ge") || test.has("ne");
  const bool equal = (test.has("le") || test.has("ge") || test.has("eq")) != guard.negated;
  if ((counter_ == 2) != (step_ < 0)) std::swap(below, above);
  const bool before = below != guard.negated;
  const bool after = above != guard.negated;
  until_ = after ? Until::Equal : equal ? Until::Passed : Until::Reached;
  return step_ != 0 && before && !(after && equal) && (below || above || test.has("eq"));
}

// ptxas drops what no test needs.
CountedLoop::Turn CountedLoop::emit_turn(const Function& function, Builder& code, Registers& registers) const {
  const auto rename = [&](Operand& operand) {
    const auto known = operand.is(Kind::Register) ? registers.find(operand.index) : registers.end();
    if (known != registers.end()) operand.index = known->second.index;
  };
  Turn turn;
  for (uint32_t at = 0; at < body_.size(); ++at) {
    std::vector<Operand> operands = body_[at].operands;
    for (Operand& operand : operands) {
      rename(operand);
      for (Operand& element : operand.elements) rename(element);
    }
    turn.push_back(operands);
    if (motions_[at] == Motion::Other) continue;
    const uint32_t result = body_[at].operands[0].index;
    registers[result] = operands[0] = code.fresh(function.registers[result].type);
    code.emit(body_[at].mnemonic, std::move(operands));
  }
  return turn;
}

// The number of turns after the first, in 64 bits.
Operand CountedLoop::emit_further_turns(Builder& code, const Turn& first, const Operand& valid) const {
  const Type type = body_[test_].type();
  const std::string bits = std::to_string(size_of(type) * 8);
  const Type word = size_of(type) == 8 ? Type::B64 : Type::B32;
  Operand low = code.compute(word, "mov.b" + bits, {first[test_][counter_]});
  Operand high = code.compute(word, "mov.b" + bits, {first[test_][3 - counter_]});
  if (step_ < 0) std::swap(low, high);
  const uint64_t step = std::abs(step_);
  // ptxas does not turn a division by a power of two into a shift.
  const auto in_steps = [&](const Operand& distance) {
    return std::has_single_bit(step)
               ? code.compute(word, "shr.u" + bits, {distance, Operand::integer(std::countr_zero(step))})
               : code.compute(word, "div.u" + bits, {distance, Operand::integer(step)});
  };
  const Operand distance = code.compute(word, "sub.s" + bits, {high, low});
  if (until_ == Until::Equal) {
    const Operand steps = in_steps(distance);
    code.emit("setp.eq.and.u" + bits,
              {valid, code.compute(word, "mul.lo.u" + bits, {steps, Operand::integer(step)}), distance, valid});
    return code.resize(steps, Type::B64);
  }
  const std::string comparison = until_ == Until::Reached ? "setp.lt." : "setp.le.";
  const Operand goes_on = code.compute(Type::Pred, comparison + std::string(type_name(type)), {low, high});
  const Operand steps = in_steps(code.offset(distance, until_ == Until::Reached ? -1 : 0));
  return code.resize(code.compute(word, "selp.b" + bits, {code.offset(steps, 1), Operand::integer(0), goes_on}),
                     Type::B64);
}

std::pair<CountedLoop::Turn, CountedLoop::Turn> CountedLoop::emit_ends(const Function& function, Builder& code,
                                                                       const Operand& valid) const {
  Registers second;
  Turn first = emit_turn(function, code, second);
  const Operand turns = emit_further_turns(code, first, valid);
  // With more, the last turn's numbers could wrap all the way round.
  code.emit("setp.le.and.u64", {valid, turns, Operand::integer(INT32_MAX / std::abs(step_)), valid});
  Registers last;
  for (const auto& [reg, stride] : counters_) {
    const Operand start = Operand::reg(reg);
    const Type type = function.registers[reg].type;
    const Operand step = code.compute(type, "sub." + code.suffix('s', start), {second.at(reg), start});
    last[reg] = code.compute(type, "mad.lo." + code.suffix('s', start), {step, code.resize(turns, type), start});
  }
  return {std::move(first), emit_turn(function, code, last)};
}

}  // namespace cuvet::ptx
