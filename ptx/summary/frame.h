// One call of a function in the symbolic run, and the values that its registers hold.
#pragma once

#include "ptx/analysis/cfg.h"
#include "ptx/summary/stack_memory.h"
#include "ptx/summary/summary.h"

namespace cuvet::ptx {

// What is worked out once for each function, however often it is called.
struct FunctionFacts {
  Cfg cfg;
  // A register that is written more than once has its own value on each path: this is its place in State::registers.
  std::vector<uint32_t> varying_index;
  uint32_t varying_count = 0;
  // The compiler packs a function's stack variables into one .local array. This is where those whose address is taken
  // start, as (variable, offset).
  std::vector<Slot> variable_starts;

  FunctionFacts(const Module& module, const Function& function);
};

// What differs from one path through a function to another.
struct State {
  ExpressionId condition = kNone;  // under which a thread is here
  std::vector<ExpressionId> registers;
  StackMemory memory;

  // Joins the path of `other` to this one.
  void merge(Expressions& e, const State& other);
};

struct Frame {
  const Module& module;
  const Function& function;
  const FunctionFacts& facts;
  const Frame* caller = nullptr;
  const Instruction* current = nullptr;
  std::vector<ExpressionId> addresses;  // of the function's variables
  std::vector<ExpressionId> registers;  // those that are written once
  State state;

  ExpressionId& value_of(uint32_t reg);
  // Where `current` is, and its callers.
  SourceStack source() const;
};

}  // namespace cuvet::ptx
