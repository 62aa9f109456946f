#include "src/debuginfo/transfer.h"

#include "src/debuginfo/slots.h"

namespace cuvet::debuginfo {
namespace {

using Operand = ZydisDecodedOperand;

class Transfer {
 public:
  Transfer(const Step& step, MachineState& state, Verdict& verdict)
      : step_(step),
        instruction_(step.instruction),
        first_(instruction_.operands[0]),
        second_(instruction_.operands[1]),
        state_(state),
        verdict_(verdict) {}

  void run() {
    if (instruction_.is(ZYDIS_MNEMONIC_NOP) || instruction_.is(ZYDIS_MNEMONIC_ENDBR64)) return;
    note_indexing();
    if (sets_constant())
      return write(first_, {instruction_.is(ZYDIS_MNEMONIC_XOR) ? std::optional<std::uint64_t>(0) : std::nullopt});
    if (instruction_.info.meta.category == ZYDIS_CATEGORY_CMOV)
      return write(first_, read(first_).merged(read(second_)));
    switch (instruction_.info.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX:
        return write(first_, read(second_));
      case ZYDIS_MNEMONIC_MOVSX:
      case ZYDIS_MNEMONIC_MOVSXD:
      case ZYDIS_MNEMONIC_CDQE:
        return write(first_, sign_extended(read(second_), second_.size));
      case ZYDIS_MNEMONIC_LEA:
        return write(first_, {address_of(second_)});
      case ZYDIS_MNEMONIC_PUSH:
        return push();
      case ZYDIS_MNEMONIC_POP:
        return write(first_, pop());
      case ZYDIS_MNEMONIC_LEAVE:
        state_[kRsp] = state_[kRbp];
        state_[kRbp] = pop();
        return;
      default:
        return compute();
    }
  }

 private:
  bool asks_any_use() const { return step_.question == Question::AnyUse; }
  std::optional<Address> address_of(const Operand& operand) const {
    return state_.address_of(instruction_, operand, step_.place.bias);
  }

  static Value sign_extended(Value value, unsigned bits) {
    if (value.known && bits < 64 && (*value.known >> (bits - 1)) != 0) *value.known |= ~std::uint64_t{0} << bits;
    return value;
  }

  static Value truncated(Value value, unsigned bits) {
    if (value.known && bits < 64) *value.known &= (std::uint64_t{1} << bits) - 1;
    return value;
  }

  bool on_itself() const {
    return instruction_.register_at(0) && instruction_.register_at(0) == instruction_.register_at(1);
  }

  // The idioms that name a register without depending on it.
  bool sets_constant() const {
    if (instruction_.is(ZYDIS_MNEMONIC_OR))
      return second_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && second_.imm.value.s == -1;
    return on_itself() && (instruction_.is(ZYDIS_MNEMONIC_XOR) || instruction_.is(ZYDIS_MNEMONIC_SUB) ||
                           instruction_.is(ZYDIS_MNEMONIC_SBB));
  }

  void note_indexing() {
    for (const Operand& operand : instruction_.all_operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || !asks_any_use()) continue;
      for (const ZydisRegister name : {operand.mem.base, operand.mem.index}) {
        const auto number = general_register(name);
        verdict_.found |= number && state_[*number].holds == Holds::Yes;
      }
    }
  }

  Value read(const Operand& operand) const {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return {operand.imm.value.u};
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const auto number = general_register(operand.reg.value);
      return number ? truncated(state_[*number], operand.size) : Value{};
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
    if (const auto address = address_of(operand)) return state_.load(*address, operand.size / 8);
    // A result is only trusted to slots that no pointer reaches, but an allocation's pointer may be anywhere.
    return {std::nullopt, !asks_any_use() && operand.size == 64 ? Holds::Maybe : Holds::No};
  }

  void write(const Operand& operand, const Value& value) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      // The rest of a register that is written in part is never read, so it holds nothing any more.
      const auto number = general_register(operand.reg.value);
      if (number)
        state_[*number] = operand.size < 32 ? Value{std::nullopt, value.holds} : truncated(value, operand.size);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const auto global = value.holds == Holds::Yes && asks_any_use() ? instruction_.absolute(operand) : std::nullopt;
      if (global && is_never_read(*step_.place.object, *global)) return;
      const auto address = address_of(operand);
      if (address) state_.store(*address, operand.size / 8, truncated(value, operand.size));
      if (value.holds == Holds::Yes) verdict_.unsure |= !address || (asks_any_use() && !is_private(operand));
    }
  }

  bool is_private(const Operand& operand) const {
    return operand.mem.base == ZYDIS_REGISTER_RBP && operand.mem.index == ZYDIS_REGISTER_NONE &&
           is_private_slot(*step_.place.object, instruction_.address, operand.mem.disp.value);
  }

  void push() {
    // Clang aligns the stack by pushing rax, in which no argument comes.
    const Value value = step_.in_callee && instruction_.register_at(0) == kRax ? Value{} : read(first_);
    auto& top = state_[kRsp].known;
    if (top) state_.store(*top -= sizeof(Address), sizeof(Address), value);
    verdict_.unsure |= value.holds == Holds::Yes && (!top || asks_any_use());
  }

  Value pop() {
    auto& top = state_[kRsp].known;
    if (!top) return {};
    *top += sizeof(Address);
    return state_.load(*top - sizeof(Address), sizeof(Address));
  }

  // The arithmetic that addresses are made with.
  std::optional<std::uint64_t> result() const {
    const auto left = read(first_).known;
    const auto right = read(second_).known;
    if (!left || !right) return std::nullopt;
    switch (instruction_.info.mnemonic) {
      case ZYDIS_MNEMONIC_ADD:
        return *left + *right;
      case ZYDIS_MNEMONIC_SUB:
        return *left - *right;
      case ZYDIS_MNEMONIC_AND:
        return *left & *right;
      case ZYDIS_MNEMONIC_SHL:
        return *left << (*right % 64);
      default:
        return std::nullopt;
    }
  }

  // What is compared with null. Compilers also ask whether a pointer is below 1.
  Holds tested() const {
    if (instruction_.is(ZYDIS_MNEMONIC_TEST) && on_itself()) return read(first_).holds;
    if (!instruction_.is(ZYDIS_MNEMONIC_CMP)) return Holds::No;
    const auto against = [](const Value& value, const Value& other) {
      return other.known && *other.known <= 1 ? value.holds : Holds::No;
    };
    return std::max(against(read(first_), read(second_)), against(read(second_), read(first_)));
  }

  void compute() {
    const Holds compared = asks_any_use() ? Holds::No : tested();
    verdict_.found |= compared == Holds::Yes;
    verdict_.unsure |= compared == Holds::Maybe;
    const bool into_vector = first_.type == ZYDIS_OPERAND_TYPE_REGISTER && !instruction_.register_at(0);
    for (const Operand& operand : instruction_.all_operands()) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) == 0 || read(operand).holds != Holds::Yes) continue;
      verdict_.found |= asks_any_use();
      verdict_.unsure |= into_vector;
    }
    const auto known = result();
    for (const Operand& operand : instruction_.all_operands()) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
        write(operand, {&operand == &first_ ? known : std::nullopt});
    }
  }

  const Step& step_;
  const Instruction& instruction_;
  const Operand& first_;
  const Operand& second_;
  MachineState& state_;
  Verdict& verdict_;
};

}  // namespace

void transfer(const Step& step, MachineState& state, Verdict& verdict) { Transfer(step, state, verdict).run(); }

}  // namespace cuvet::debuginfo
