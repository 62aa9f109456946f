#include "src/debuginfo/transfer.h"

namespace cuvet::debuginfo {
namespace {

class Transfer {
 public:
  Transfer(const Step& step, MachineState& state, Question& question)
      : step_(step),
        instruction_(step.instruction),
        first_(instruction_.operands[0]),
        second_(instruction_.operands[1]),
        state_(state),
        question_(question) {}

  void run() {
    if (instruction_.is(ZYDIS_MNEMONIC_NOP) || instruction_.is(ZYDIS_MNEMONIC_ENDBR64)) return;
    note_indexing();
    if (sets_constant()) return write(first_, {is_xor() ? std::optional<std::uint64_t>(0) : std::nullopt});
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

  bool is_xor() const {
    return instruction_.is(ZYDIS_MNEMONIC_XOR) || instruction_.is(ZYDIS_MNEMONIC_PXOR) ||
           instruction_.is(ZYDIS_MNEMONIC_VPXOR);
  }

  // The idioms that name a register without depending on it.
  bool sets_constant() const {
    if (instruction_.is(ZYDIS_MNEMONIC_OR))
      return second_.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && second_.imm.value.s == -1;
    return instruction_.names_one_register_twice() &&
           (is_xor() || instruction_.is(ZYDIS_MNEMONIC_SUB) || instruction_.is(ZYDIS_MNEMONIC_SBB));
  }

  void note_indexing() {
    for (const Operand& operand : instruction_.all_operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
      for (const ZydisRegister name : {operand.mem.base, operand.mem.index}) {
        const auto number = general_register(name);
        if (number && state_[*number].holds == Holds::Yes) question_.index();
      }
    }
  }

  Value* register_of(const Operand& operand) const {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return nullptr;
    if (const auto number = general_register(operand.reg.value)) return &state_[*number];
    const auto number = vector_register(operand.reg.value);
    return number ? &state_[kRegisterCount + *number] : nullptr;
  }

  Value read(const Operand& operand) const {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return {operand.imm.value.u};
    if (const Value* value = register_of(operand)) return truncated(*value, operand.size);
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
    return question_.load(step_, operand, address_of(operand), state_);
  }

  void write(const Operand& operand, const Value& value) {
    if (Value* target = register_of(operand)) {
      // The rest of a register that is written in part is never read, so it holds nothing any more.
      *target = operand.size < 32 ? Value{std::nullopt, value.holds} : truncated(value, operand.size);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const auto address = address_of(operand);
      if (value.holds == Holds::Yes && !question_.store(step_, operand, address)) return;
      if (address) state_.store(*address, operand.size / 8, truncated(value, operand.size));
    }
  }

  void push() {
    // Clang aligns the stack by pushing rax, in which no argument comes.
    const Value value = step_.in_callee && instruction_.register_at(0) == kRax ? Value{} : read(first_);
    auto& top = state_[kRsp].known;
    if (top) state_.store(*top -= sizeof(Address), sizeof(Address), value);
    if (value.holds != Holds::Yes) return;
    question_.unsure |= !top;
    question_.push();
  }

  Value pop() {
    auto& top = state_[kRsp].known;
    if (!top) return {};
    *top += sizeof(Address);
    return state_.load(*top - sizeof(Address), sizeof(Address));
  }

  // The arithmetic that addresses are made with.
  std::optional<std::uint64_t> result(std::optional<std::uint64_t> left, std::optional<std::uint64_t> right) const {
    if (instruction_.vector_at(0))
      return instruction_.info.meta.category == ZYDIS_CATEGORY_DATAXFER && left == 0 ? left : std::nullopt;
    if (left && instruction_.is(ZYDIS_MNEMONIC_INC)) return *left + 1;
    if (!left || !right) return std::nullopt;
    switch (instruction_.info.mnemonic) {
      case ZYDIS_MNEMONIC_ADD:
        return *left + *right;
      case ZYDIS_MNEMONIC_SUB:
        return *left - *right;
      case ZYDIS_MNEMONIC_IMUL:
        return instruction_.info.operand_count_visible > 1 ? std::optional(*left * *right) : std::nullopt;
      case ZYDIS_MNEMONIC_AND:
        return *left & *right;
      case ZYDIS_MNEMONIC_SHL:
        return *left << (*right % 64);
      default:
        return std::nullopt;
    }
  }

  void compute() {
    std::array<Value, ZYDIS_MAX_OPERAND_COUNT> inputs;
    std::size_t count = 0;
    for (const Operand& operand : instruction_.all_operands()) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) inputs[count++] = read(operand);
    }
    const Value outcome{result(inputs[0].known, inputs[1].known), question_.compute(step_, inputs)};
    for (const Operand& operand : instruction_.all_operands()) {
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
        write(operand, &operand == &first_ ? outcome : Value{});
    }
  }

  const Step& step_;
  const Instruction& instruction_;
  const Operand& first_;
  const Operand& second_;
  MachineState& state_;
  Question& question_;
};

}  // namespace

void transfer(const Step& step, MachineState& state, Question& question) { Transfer(step, state, question).run(); }

}  // namespace cuvet::debuginfo
