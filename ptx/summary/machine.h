// Runs single instructions on symbols, and notes the accesses and printf calls that they make.
#pragma once

#include "ptx/summary/frame.h"

namespace cuvet::ptx {

// An access before its address is traced, which has to wait until its loops are closed.
struct SeenAccess {
  TracedAccess access;
  Space space = Space::Generic;
  Type type = Type::None;
  std::vector<ExpressionId> values;  // that are read or written
};

struct SeenPrintf {
  std::vector<std::string> formats;
  std::vector<StackMemory::Cell> cells;  // with offsets from the buffer's start
  SourceStack source;
};

struct Observations {
  std::vector<SeenAccess> accesses;
  std::vector<SeenPrintf> printfs;
  std::vector<const Variable*> statics = {nullptr};  // by the value of Op::Static; the first is the heap
  bool is_complete = true;
};

class Machine {
 public:
  Machine(Expressions& expressions, Observations& seen) : e_(expressions), seen_(seen) {}

  // Gives the frame's variables their addresses and its registers no value. Returns its first object.
  uint32_t open(Frame& frame);
  // Makes the parameters of a kernel's frame stand for the launch's arguments.
  void bind_arguments(Frame& frame, const std::vector<ValueClass>& classes);
  // Hands the arguments and results of the caller's current instruction to `callee`.
  void bind_call(Frame& caller, Frame& callee);

  // The call has returned.
  void drop_arguments(Frame& caller);

  // Under which a thread that gets to the frame's current instruction executes it.
  ExpressionId guard(Frame& frame);
  ExpressionId read(Frame& frame, const Operand& operand, Type type);
  // The frame's current instruction, which is neither a branch nor a call.
  void execute(Frame& frame);
  // The current instruction calls something whose body is not walked.
  void call_outside(Frame& frame, std::string_view name);

  ExpressionId alive = kNone;  // the thread has not trapped or exited
  uint32_t loop = kNone;

 private:
  struct Object {
    const FunctionFacts* facts = nullptr;
    uint32_t variable = 0;
    uint32_t argument_offset = kNone;
  };

  ExpressionId address_of(const Variable& variable);
  ExpressionId read_special(Special special);
  ExpressionId read_register(Frame& frame, const Operand& operand);
  void write(Frame& frame, const Operand& operand, ExpressionId value, bool is_signed = false);
  void move(Frame& frame);
  void calculate(Frame& frame);

  std::optional<Slot> slot_at(ExpressionId address) const;
  std::pair<Slot, int64_t> variable_around(Slot slot) const;
  void clobber(Frame& frame, ExpressionId address);
  ExpressionId load_slot(Frame& frame, Slot slot, uint32_t size);
  void access(Frame& frame, const MemoryAccess& access);
  void access_stack(Frame& frame, const MemoryAccess& access, Slot slot);
  SeenAccess& note(Frame& frame, const MemoryAccess& access, ExpressionId address);
  ExpressionId argument(Frame& frame, const Operand& operand);
  std::vector<std::string> strings_at(ExpressionId address);
  void note_printf(Frame& frame, ExpressionId format, ExpressionId buffer);

  Expressions& e_;
  Observations& seen_;
  std::vector<Object> objects_;
};

}  // namespace cuvet::ptx
