// Turns a function's PTX into a draft. Each family of instructions has a file that builds on the means given here.
#pragma once

#include <initializer_list>

#include "interposer/cpu/executor/program.h"
#include "interposer/cpu/executor/simd.h"

namespace cuvet::cpu {

using ptx::Opcode;
using ptx::Space;
using ptx::Type;

Width width_of(Type type);

// An address within a state space.
struct Place {
  Space space = Space::Generic;
  Value base;
  int64_t offset = 0;
};

// Each result and argument of a call starts at a multiple of this, from the top of the caller's local frame.
inline constexpr uint32_t kCallAlignment = 16;

class Decoder {
 public:
  Decoder(const KernelCode& kernel, Definition definition);
  Draft decode();

  const KernelCode& kernel() const { return kernel_; }
  const ptx::Module& module() const { return *definition_.module; }
  const ptx::Function& function() const { return *definition_.function; }
  const ptx::Instruction& instruction() const { return *instruction_; }
  Opcode opcode() const { return instruction_->opcode; }
  bool is_one_of(std::initializer_list<Opcode> opcodes) const;

  // The instruction becomes an op that fails when a thread reaches it. So does one with a modifier that nothing took.
  [[noreturn]] static void refuse();
  static void require(bool condition) {
    if (!condition) refuse();
  }
  bool take(std::string_view modifier);
  // The position among `choices` of the one that was taken.
  std::optional<unsigned> take_one_of(std::initializer_list<std::string_view> choices);
  unsigned require_one_of(std::initializer_list<std::string_view> choices);
  void take_all_with_prefix(std::string_view prefix);
  Type take_type();
  Space take_space();
  unsigned take_vector_size();

  size_t operand_count() const { return instruction_->operands.size(); }
  const ptx::Operand& operand(size_t index) const;
  // Of {a, b} or of a vector register; an operand is its own only element. A .b128 register has two.
  std::vector<ptx::Operand> elements(const ptx::Operand& operand, size_t count) const;
  Value read(const ptx::Operand& operand, Type type);
  Value source(size_t index, Type type) { return read(operand(index), type); }
  // With the upper bits of a narrow integer's word made right.
  Value extended_source(size_t index, Type type);
  // A register that is wider than `type` gets the value extended.
  void write(const ptx::Operand& operand, Value value, Type type = Type::None);
  void result(Value value, Type type = Type::None) { write(operand(0), value, type); }
  // For d|p. A lone d takes `first` only.
  void results(Value first, Value second);
  Place place(const ptx::Operand& address, Space space);
  Place place_of_variable(const ptx::Operand& symbol);

  Value temporary(Width width) { return new_register(width, true); }
  Value apply(const Operation& operation, std::initializer_list<Value> sources);
  // Both predicates. If the first is that of the comparison just applied, it is changed, which takes no op.
  Value limit_to(Value predicate, Value also);
  // An op that has effects, under the instruction's guard.
  DraftOp& emit(Op op, std::span<const Value> results, std::span<const Value> sources);
  DraftOp& emit(Op op, std::initializer_list<Value> results = {}, std::initializer_list<Value> sources = {}) {
    return emit(op, std::span(results), std::span(sources));
  }
  void assign(Value target, Value value);

  Value carry() const { return carry_; }
  // The local address at which this function's calls put their results and arguments.
  Value stack_top() const { return stack_top_; }
  uint32_t call_bytes() const { return call_bytes_; }
  // Where each of a call's results, and then each of its arguments, lies; and last their end.
  std::vector<uint32_t> call_offsets(const ptx::Call& call) const;

  // Ends the block. Lanes for which `condition`, if any, is false go on to the next instruction.
  void branch(uint32_t label, Value condition, bool negated = false);
  void branch_under_guard(uint32_t label) { branch(label, guard_, guard_is_negated_); }
  void end_path(Control control);

 private:
  struct LocalPlace {
    Value base;
    uint32_t offset = 0;
  };

  Value new_register(Width width, bool is_temporary);
  Value register_of(const ptx::Operand& operand) const;
  Value read_as_is(const ptx::Operand& operand, Type type);
  void lay_out_calls();
  void enter_function();
  void move_register_parameters(const std::vector<uint32_t>& variables, bool to_registers);
  void decode_instruction(const ptx::Instruction& instruction);
  void set_guard();
  void dispatch();
  void continue_in(uint32_t block);
  void start_block(bool is_reached);

  const KernelCode& kernel_;
  Definition definition_;
  Draft draft_;  // Block n + 1 is that of label n.
  uint32_t block_ = 0;
  std::vector<uint32_t> first_register_;
  std::vector<LocalPlace> local_places_;  // By Function::variables; a kernel's parameter has a constant base.
  Value carry_, stack_top_;
  uint32_t call_bytes_ = 0;

  const ptx::Instruction* instruction_ = nullptr;
  std::vector<std::string_view> modifiers_;
  Value guard_;
  bool guard_is_negated_ = false;
  bool is_counted_ = true;
};

// Each is false for an instruction that is not of its family.
bool decode_move(Decoder& d);
bool decode_integer(Decoder& d);
bool decode_bits(Decoder& d);
bool decode_float(Decoder& d);
bool decode_comparison(Decoder& d);
bool decode_conversion(Decoder& d);
bool decode_memory(Decoder& d);
bool decode_atomic(Decoder& d);
bool decode_async(Decoder& d);
bool decode_collective(Decoder& d);
bool decode_control(Decoder& d);
bool decode_image(Decoder& d);

Value read_special(Decoder& d, ptx::Special special);
// The handler of a function that the device itself provides, or null. Its one source is the caller's stack top.
Handler system_call(std::string_view name);
// Makes local memory reachable below `top` and for the function's calls above it.
void grow_stack(Decoder& d, Value top);

}  // namespace cuvet::cpu
