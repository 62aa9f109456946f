#pragma once

// Reads x86-64 code. Addresses are the file's own.

#include <Zydis/Zydis.h>

#include <optional>
#include <string_view>

#include "src/debuginfo/expression.h"
#include "src/debuginfo/object.h"

namespace cuvet::debuginfo {

constexpr unsigned kVectorCount = 16;

// The general register that `name` is a part of.
std::optional<Register> general_register(ZydisRegister name);
// Likewise, counted from 0.
std::optional<unsigned> vector_register(ZydisRegister name);

struct Instruction {
  Address address = 0;
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

  Address next() const { return address + info.length; }
  bool is(ZydisMnemonic mnemonic) const { return info.mnemonic == mnemonic; }
  bool is_call() const { return is(ZYDIS_MNEMONIC_CALL); }
  bool is_conditional_jump() const { return info.meta.category == ZYDIS_CATEGORY_COND_BR; }
  bool is_jump() const { return is(ZYDIS_MNEMONIC_JMP) || is_conditional_jump(); }
  std::span<const ZydisDecodedOperand> all_operands() const { return {operands, info.operand_count}; }
  std::optional<Register> register_at(std::size_t operand) const;
  bool vector_at(std::size_t operand) const {
    return operands[operand].type == ZYDIS_OPERAND_TYPE_REGISTER && vector_register(operands[operand].reg.value);
  }
  // As its last two operands.
  bool names_one_register_twice() const;
  // The address that a branch's operand or a memory operand names, if no register but rip has a part in it.
  std::optional<Address> absolute(const ZydisDecodedOperand& operand) const;
};

std::optional<Instruction> decode(Object& object, Address address);

// The instructions of a range, decoded as they are visited.
class Instructions {
 public:
  Instructions(Object& object, const Range& range) : object_(&object), end_(range.end) { seek(range.begin); }
  Instructions begin() const { return *this; }
  std::nullopt_t end() const { return std::nullopt; }
  bool operator!=(std::nullopt_t) const { return current_.has_value(); }
  const Instruction& operator*() const { return *current_; }
  void operator++() { seek(current_->next()); }

 private:
  void seek(Address address) { current_ = address < end_ ? decode(*object_, address) : std::nullopt; }

  Object* object_;
  Address end_;
  std::optional<Instruction> current_;
};

// Where a call or a jump leads, seen through the procedure linkage table.
struct Callee {
  Address address = 0;    // 0 if it is in another object, or chosen at run time
  std::string_view name;  // mangled; empty unless a symbol starts there
};
Callee callee_of(Object& object, const Instruction& branch);
// What the call that returns to an address named.
Callee callee_before(Object& object, Address return_address);

}  // namespace cuvet::debuginfo
