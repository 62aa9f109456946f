#include "ptx/summary/walker.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "ptx/analysis/def_use.h"
#include "ptx/summary/loops.h"

namespace cuvet::ptx {
namespace {

// Copying this many registers or cells to another block counts as one step.
constexpr size_t kValuesPerStep = 8;

// What the walks of all functions share.
struct Run {
  Expressions& e;
  const SummaryOptions& options;
  Observations seen;
  Machine machine{e, seen};
  std::map<const Function*, FunctionFacts> facts;
  size_t steps = 0;
  size_t depth = 0;

  const FunctionFacts& facts_of(Definition callee) {
    return facts.try_emplace(callee.function, *callee.module, *callee.function).first->second;
  }

  bool may_go_on() {
    const bool is_within_limits =
        steps < kMaxSummarySteps && depth < kMaxSummaryDepth && seen.accesses.size() < kMaxSummaryAccesses;
    seen.is_complete &= is_within_limits;
    return is_within_limits;
  }
};

class FunctionWalker {
 public:
  FunctionWalker(Run& run, Frame& frame)
      : run_(run),
        e_(run.e),
        machine_(run.machine),
        frame_(frame),
        cfg_(frame.facts.cfg),
        arrivals_(cfg_.blocks().size()),
        conditions_(cfg_.blocks().size(), kNone) {}

  // Leaves the frame in the state in which it returns. False if it never does.
  bool walk() {
    ++run_.depth;
    arrive(0, frame_.state.condition);
    walk_blocks(cfg_.order(), kNone);
    --run_.depth;
    return enter(cfg_.exit());
  }

 private:
  // A register or a cell that a loop changes.
  struct LoopVariable {
    ExpressionId carried = kNone;
    uint32_t reg = kNone;
    Slot slot;
  };

  void arrive(uint32_t block, ExpressionId condition) {
    if (e_.constant_value(condition) == 0) return;
    arrivals_[block].emplace_back(frame_.state).condition = condition;
    arrival_log_.push_back(block);
    run_.steps += (frame_.state.registers.size() + frame_.state.memory.cells.size()) / kValuesPerStep;
  }

  bool merge_arrivals(uint32_t block) {
    std::vector<State> states = std::exchange(arrivals_[block], {});
    if (states.empty()) return false;
    frame_.state = std::move(states.back());
    for (size_t i = states.size() - 1; i-- > 0;) frame_.state.merge(e_, states[i]);
    return true;
  }

  // Whether every thread in `above` gets to `block`, within the same iteration of the loops around it.
  bool always_leads_to(uint32_t above, uint32_t block) const {
    if (!cfg_.post_dominates(block, above)) return false;
    for (uint32_t loop = cfg_.blocks()[above].loop; loop != kNone; loop = cfg_.loops()[loop].parent) {
      if (!cfg_.loop_contains(loop, block)) return false;
      for (const uint32_t latch : cfg_.blocks()[cfg_.loops()[loop].header].predecessors) {
        if (cfg_.dominates(above, latch) && !cfg_.dominates(block, latch)) return false;
      }
    }
    return true;
  }

  // Where paths that parted meet again, what they parted on no longer matters, even if it was data.
  bool enter(uint32_t block) {
    if (!merge_arrivals(block)) return false;
    uint32_t above = cfg_.immediate_dominator(block);
    while (cfg_.in_loop(above) && !cfg_.loop_contains(cfg_.blocks()[above].loop, block))
      above = cfg_.immediate_dominator(above);
    if (above != block && conditions_[above] != kNone && always_leads_to(above, block))
      frame_.state.condition = conditions_[above];
    return true;
  }

  void walk_blocks(const std::vector<uint32_t>& blocks, uint32_t loop) {
    for (const uint32_t block : blocks) {
      const uint32_t inner = cfg_.blocks()[block].loop;
      if (inner == loop) {
        if (block != cfg_.exit() && (loop == kNone || block != cfg_.loops()[loop].header) && enter(block))
          walk_block(block);
      } else if (inner != kNone && cfg_.loops()[inner].header == block && cfg_.loops()[inner].parent == loop) {
        if (enter(block) && run_.may_go_on()) walk_loop(inner);
      }
    }
  }

  void walk_block(uint32_t block) {
    conditions_[block] = frame_.state.condition;
    const Cfg::Block& range = cfg_.blocks()[block];
    for (uint32_t at = range.begin; at < range.end; ++at, ++run_.steps) {
      if (!run_.may_go_on()) return;
      frame_.current = &frame_.function.body[at];
      if (frame_.current->opcode == Opcode::Call) {
        call();
      } else if (frame_.current->opcode != Opcode::Label && frame_.current->opcode != Opcode::Pragma) {
        machine_.execute(frame_);
      }
    }
    leave(block);
  }

  void stop_threads(ExpressionId condition) { machine_.alive = e_.both(machine_.alive, e_.negation(condition)); }

  void leave(uint32_t block) {
    const Cfg::Block& range = cfg_.blocks()[block];
    const ExpressionId here = frame_.state.condition;
    if (range.begin == range.end) return arrive(block + 1, here);
    const Opcode opcode = frame_.current->opcode;
    if (opcode == Opcode::Brx) return leave_by_table(range);
    const bool stops = never_returns(frame_.module, *frame_.current);
    const bool branches = stops || opcode == Opcode::Bra || opcode == Opcode::Ret || opcode == Opcode::Exit;
    const ExpressionId taken = branches ? machine_.guard(frame_) : e_.truth(false);
    if (stops || (opcode == Opcode::Exit && frame_.caller)) {
      stop_threads(e_.both(here, taken));
    } else if (branches) {
      arrive(range.successors[0], e_.both(here, taken));
    }
    arrive(block + 1, e_.both(here, e_.negation(taken)));
  }

  void leave_by_table(const Cfg::Block& range) {
    for (const uint32_t successor : range.successors) arrive(successor, e_.both(frame_.state.condition, e_.unknown(1)));
  }

  // Which cells a loop changes shows only in walking it, so it is walked again until all of those were carried.
  void walk_loop(uint32_t index) {
    const Cfg::Loop& loop = cfg_.loops()[index];
    if (loop.has_side_entry) {
      run_.seen.is_complete = false;
      frame_.state.condition = e_.both(frame_.state.condition, e_.unknown(1));
    }
    const State entry = frame_.state;
    const uint32_t outer = machine_.loop;
    const ExpressionId alive = machine_.alive;
    const auto marks = std::tuple(run_.seen.accesses.size(), run_.seen.printfs.size(), arrival_log_.size());
    ++run_.depth;
    for (std::set<Slot> changed;;) {
      machine_.loop = e_.loops.size();
      e_.loops.push_back({outer, entry.condition});
      const size_t known = changed.size();
      walk_body(index, changed);
      if (changed.size() == known) break;
      undo_to(std::get<0>(marks), std::get<1>(marks), std::get<2>(marks), index);
      frame_.state = entry;
      machine_.alive = alive;
    }
    --run_.depth;
    machine_.loop = outer;
  }

  void undo_to(size_t accesses, size_t printfs, size_t arrivals, uint32_t loop) {
    run_.seen.accesses.resize(accesses);
    run_.seen.printfs.resize(printfs);
    for (; arrival_log_.size() > arrivals; arrival_log_.pop_back()) {
      std::vector<State>& states = arrivals_[arrival_log_.back()];
      if (!cfg_.loop_contains(loop, arrival_log_.back()) && !states.empty()) states.pop_back();
    }
  }

  std::vector<LoopVariable> carry_variables(const Cfg::Loop& loop, const std::set<Slot>& changed) {
    std::set<uint32_t> written;
    for (const uint32_t block : loop.blocks) {
      for (uint32_t at = cfg_.blocks()[block].begin; at < cfg_.blocks()[block].end; ++at) {
        for_each_written(frame_.function.body[at], [&](uint32_t reg) {
          if (frame_.facts.varying_index[reg] != kNone && frame_.value_of(reg) != kNone) written.insert(reg);
        });
      }
    }
    std::vector<LoopVariable> variables;
    variables.reserve(written.size() + changed.size());
    for (const uint32_t reg : written)
      variables.push_back({frame_.value_of(reg) = e_.carry(machine_.loop, frame_.value_of(reg)), reg});
    for (StackMemory::Cell& cell : frame_.state.memory.cells) {
      if (changed.contains(cell.slot))
        variables.push_back({cell.value = e_.carry(machine_.loop, cell.value), kNone, cell.slot});
    }
    // Past the depth that expressions may have, it is Unknown instead.
    std::erase_if(variables, [&](const LoopVariable& variable) { return e_[variable.carried].op != Op::Carried; });
    return variables;
  }

  void walk_body(uint32_t index, std::set<Slot>& changed) {
    const Cfg::Loop& loop = cfg_.loops()[index];
    const uint32_t id = machine_.loop;
    const std::vector<LoopVariable> variables = carry_variables(loop, changed);
    const StackMemory before = frame_.state.memory;
    frame_.state.condition = e_.both(frame_.state.condition, e_.leaf(Op::Continues, id, 1));
    walk_block(loop.header);
    walk_blocks(loop.blocks, index);
    const bool repeats = merge_arrivals(loop.header);
    std::vector<ExpressionId> carried;
    for (const LoopVariable& variable : variables) {
      carried.push_back(variable.carried);
      e_.carried[e_[variable.carried].value].next = repeats ? next_value(variable) : variable.carried;
    }
    close_loop(e_, id, carried, repeats ? e_.both(frame_.state.condition, machine_.alive) : e_.truth(false));
    for (const StackMemory::Cell& cell : before.cells) {
      const StackMemory::Cell* after = frame_.state.memory.find(cell.slot);
      if (repeats && (!after || after->value != cell.value)) changed.insert(cell.slot);
    }
  }

  ExpressionId next_value(const LoopVariable& variable) {
    const uint8_t bits = e_[variable.carried].bits;
    const ExpressionId next =
        variable.reg != kNone ? frame_.value_of(variable.reg) : frame_.state.memory.load(e_, variable.slot, bits / 8);
    return next == kNone ? e_.unknown(bits) : next;
  }

  Definition find_definition(const Function& declared) const {
    const Function& function = declared.alias_of == kNone ? declared : frame_.module.functions[declared.alias_of];
    if (function.is_defined) return {&frame_.module, &function};
    return run_.options.link ? run_.options.link(function.name) : Definition{};
  }

  void call() {
    const Operand& target = *Call(*frame_.current).target;
    if (!target.is(Operand::Kind::Function)) return machine_.call_outside(frame_, {});
    const Function& declared = frame_.module.functions[target.index];
    const Definition callee = find_definition(declared);
    bool is_walked = callee.function && run_.depth + 1 < kMaxSummaryDepth;
    for (const Frame* open = &frame_; open; open = open->caller) is_walked &= &open->function != callee.function;
    is_walked ? walk_callee(callee) : machine_.call_outside(frame_, declared.name);
  }

  void walk_callee(Definition definition) {
    Frame callee{*definition.module, *definition.function, run_.facts_of(definition), &frame_};
    const uint32_t first_object = machine_.open(callee);
    const ExpressionId guard = machine_.guard(frame_);
    callee.state.condition = e_.both(frame_.state.condition, guard);
    callee.state.memory = frame_.state.memory;
    machine_.bind_call(frame_, callee);
    run_.steps += callee.registers.size() / kValuesPerStep;
    if (!FunctionWalker(run_, callee).walk()) return;
    callee.state.memory.forget_objects_from(first_object);
    if (frame_.current->guard) callee.state.memory.merge(e_, e_.negation(guard), frame_.state.memory);
    frame_.state.memory = std::move(callee.state.memory);
    machine_.drop_arguments(frame_);
  }

  Run& run_;
  Expressions& e_;
  Machine& machine_;
  Frame& frame_;
  const Cfg& cfg_;
  std::vector<std::vector<State>> arrivals_;  // the paths that have got to each block and wait to be merged
  std::vector<uint32_t> arrival_log_;
  std::vector<ExpressionId> conditions_;
};

}  // namespace

Observations walk(Expressions& expressions, Definition kernel, const SummaryOptions& options) {
  Run run{expressions, options};
  Frame frame{*kernel.module, *kernel.function, run.facts_of(kernel)};
  run.machine.open(frame);
  run.machine.bind_arguments(frame, options.parameters);
  run.machine.alive = frame.state.condition = expressions.truth(true);
  FunctionWalker(run, frame).walk();
  return std::move(run.seen);
}

}  // namespace cuvet::ptx
