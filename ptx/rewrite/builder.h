#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// Appends instructions to a new body for a function.
class Builder {
 public:
  explicit Builder(Function& function) : function_(function) {}

  // What is added from now on belongs to that instruction's source line.
  void attribute_to(const Instruction& instruction) { location_ = instruction.location; }

  void append(Instruction instruction) { body_.push_back(std::move(instruction)); }
  void emit(std::string mnemonic, std::vector<Operand> operands, Guard guard = {});
  void place(uint32_t label) { append(Instruction::place_label(label)); }
  Operand fresh(Type type) { return Operand::reg(function_.add_register(type)); }
  // Emits an instruction whose destination is a new register.
  Operand compute(Type type, std::string mnemonic, std::vector<Operand> sources);
  // For a register of any type.
  void move(const Operand& to, const Operand& from, Guard guard = {});

  // `value` + `constant`, in a register of the same size.
  Operand offset(const Operand& value, int64_t constant);
  // Zero-extends or truncates a register.
  Operand resize(const Operand& value, Type to);
  // What an Address operand stands for, plus `constant`, in a register.
  Operand address(const Operand& address, int64_t constant = 0);
  // `guard` and `predicate`.
  Guard both(Guard guard, const Operand& predicate);

  uint32_t bytes_of(const Operand& reg) const { return size_of(function_.registers[reg.index].type); }
  // "s32" or "s64", for 's'.
  std::string suffix(char kind, const Operand& reg) const { return kind + std::to_string(bytes_of(reg) * 8); }
  uint32_t size() const { return body_.size(); }
  std::vector<Instruction> take() { return std::move(body_); }

 private:
  Function& function_;
  std::vector<Instruction> body_;
  uint32_t location_ = kNone;
};

inline Guard when(const Operand& predicate) { return {predicate.index, false}; }
inline Guard unless(const Operand& predicate) { return {predicate.index, true}; }

}  // namespace cuvet::ptx
