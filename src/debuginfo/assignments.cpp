#include "src/debuginfo/assignments.h"

#include <bitset>
#include <set>

#include "src/debuginfo/machine_code.h"
#include "src/debuginfo/owners.h"

namespace cuvet::debuginfo {
namespace {

enum class Sought : std::uint8_t { Assignment, CopyOntoItself };

// Reads a function from top to bottom, knowing which registers point into the global.
class Scan {
 public:
  Scan(const CodeAddress& place, const Range& global, Sought sought)
      : place_(place), global_(global), sought_(sought) {}

  std::optional<CodeAddress> run(std::set<Address>& callees) {
    Object& object = *place_.object;
    for (const Instruction& instruction : Instructions(object, object.file().function_around(place_.address))) {
      if (instruction.is_call()) {
        const Callee callee = callee_of(object, instruction);
        if (callee.address != 0 && owner_of_symbol(callee.name) == Owner::User) callees.insert(callee.address);
      }
      if (sought_ == Sought::Assignment ? assigns(instruction) : passes_it_twice(instruction))
        return CodeAddress{&object, place_.bias, instruction.address};
      advance(instruction);
    }
    return std::nullopt;
  }

 private:
  bool points(ZydisRegister name) const {
    const auto number = general_register(name);
    return number && pointers_[*number];
  }

  bool lies_in_global(const Instruction& instruction, const ZydisDecodedOperand& operand) const {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return false;
    const auto address = instruction.absolute(operand);
    return address ? global_.contains(*address + place_.bias) : points(operand.mem.base) || points(operand.mem.index);
  }

  bool assigns(const Instruction& instruction) const {
    return instruction.operands[0].actions == ZYDIS_OPERAND_ACTION_WRITE &&
           lies_in_global(instruction, instruction.operands[0]);
  }

  // A tail call is a jump.
  bool passes_it_twice(const Instruction& instruction) const {
    return (instruction.is_call() || instruction.is(ZYDIS_MNEMONIC_JMP)) && points(ZYDIS_REGISTER_RDI) &&
           points(ZYDIS_REGISTER_RSI);
  }

  void advance(const Instruction& instruction) {
    const bool ends_path = instruction.is(ZYDIS_MNEMONIC_JMP) || instruction.is(ZYDIS_MNEMONIC_RET);
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if (ends_path || (instruction.is_call() && !survives_calls(number))) pointers_[number] = false;
    }
    const auto to = instruction.register_at(0), from = instruction.register_at(1);
    if (!to || (instruction.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) return;
    const bool copied = from && pointers_[*from];
    pointers_[*to] = (instruction.is(ZYDIS_MNEMONIC_LEA) && lies_in_global(instruction, instruction.operands[1])) ||
                     (instruction.is(ZYDIS_MNEMONIC_MOV) && copied) ||
                     (instruction.is(ZYDIS_MNEMONIC_ADD) && (copied || pointers_[*to]));
  }

  CodeAddress place_;
  Range global_;
  Sought sought_;
  std::bitset<kRegisterCount> pointers_;
};

std::optional<CodeAddress> find(const CallStack& stack, const Range& global, Sought sought) {
  for (const CodeAddress& place : stack.users_code()) {
    std::set<Address> callees, further;
    if (const auto found = Scan(place, global, sought).run(callees)) return found;
    for (const Address callee : callees) {
      if (const auto found = Scan({place.object, place.bias, callee}, global, sought).run(further)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<CodeAddress> find_assignment(const CallStack& stack, const Range& global) {
  return find(stack, global, Sought::Assignment);
}

std::optional<CodeAddress> find_copy_onto_itself(const CallStack& stack, const Range& global) {
  return find(stack, global, Sought::CopyOntoItself);
}

}  // namespace cuvet::debuginfo
