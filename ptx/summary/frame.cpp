#include "ptx/summary/frame.h"

#include <algorithm>

#include "ptx/analysis/def_use.h"

namespace cuvet::ptx {
namespace {

// The variable whose own address a register holds, as %SP and %SPL do.
uint32_t variable_in(const Function& function, const DefUse& def_use, const Operand* operand) {
  for (const Opcode step : {Opcode::Cvta, Opcode::Mov}) {
    const uint32_t at = operand->is(Operand::Kind::Register) ? def_use.only_definition(operand->index) : kNone;
    if (at != kNone && function.body[at].opcode == step) operand = &function.body[at].operands.back();
  }
  return operand->is(Operand::Kind::Local) ? operand->index : kNone;
}

}  // namespace

FunctionFacts::FunctionFacts(const Module& module, const Function& function)
    : cfg(module, function), varying_index(function.registers.size(), kNone) {
  const DefUse def_use(function);
  for (uint32_t reg = 0; reg < function.registers.size(); ++reg) {
    if (def_use.only_definition(reg) == kNone) varying_index[reg] = varying_count++;
  }
  for (const Instruction& add : function.body) {
    if (add.opcode != Opcode::Add || add.operands.size() != 3 || !add.operands[2].is(Operand::Kind::Integer)) continue;
    const uint32_t variable = variable_in(function, def_use, &add.operands[1]);
    if (variable != kNone && function.variables[variable].space == Space::Local)
      variable_starts.push_back({variable, add.operands[2].value});
  }
  std::sort(variable_starts.begin(), variable_starts.end());
}

void State::merge(Expressions& e, const State& other) {
  for (size_t i = 0; i < registers.size(); ++i) {
    if (other.registers[i] == kNone) continue;
    registers[i] =
        registers[i] == kNone ? other.registers[i] : e.select(other.condition, other.registers[i], registers[i]);
  }
  memory.merge(e, other.condition, other.memory);
  condition = e.either(condition, other.condition);
}

ExpressionId& Frame::value_of(uint32_t reg) {
  const uint32_t index = facts.varying_index[reg];
  return index == kNone ? registers[reg] : state.registers[index];
}

SourceStack Frame::source() const {
  SourceStack stack;
  for (const Frame* frame = this; frame; frame = frame->caller) {
    const std::vector<Location>& locations = frame->function.locations;
    uint32_t at = frame->current ? frame->current->location : kNone;
    for (; at != kNone && stack.size() < kMaxSummaryDepth; at = locations[at].inlined_at) {
      stack.push_back({frame->module.file_path(locations[at].file), locations[at].line});
    }
  }
  return stack;
}

}  // namespace cuvet::ptx
