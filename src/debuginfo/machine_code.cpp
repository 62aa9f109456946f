#include "src/debuginfo/machine_code.h"

namespace cuvet::debuginfo {
namespace {

const Symbol* import_through(Object& object, const Instruction& branch) {
  if (branch.operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY) return nullptr;
  return object.import_at(branch.absolute(branch.operands[0]).value_or(0));
}

// The import that an entry of the procedure linkage table jumps to. Mold's entries load r11 first.
const Symbol* import_of_entry(Object& object, Address entry) {
  auto instruction = decode(object, entry);
  if (instruction && instruction->is(ZYDIS_MNEMONIC_ENDBR64)) instruction = decode(object, instruction->next());
  if (instruction && instruction->is(ZYDIS_MNEMONIC_MOV) && instruction->register_at(0) == kR11) {
    instruction = decode(object, instruction->next());
  }
  return instruction && instruction->is(ZYDIS_MNEMONIC_JMP) ? import_through(object, *instruction) : nullptr;
}

}  // namespace

std::optional<Register> general_register(ZydisRegister name) {
  // Zydis counts them as the processor does.
  constexpr Register kFirstEight[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi};
  const int index = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;
  if (index < 0 || index >= kRegisterCount) return std::nullopt;
  return index < kR8 ? kFirstEight[index] : static_cast<Register>(index);
}

std::optional<unsigned> vector_register(ZydisRegister name) {
  const unsigned index = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_ZMM0;
  return index < kVectorCount ? std::optional(index) : std::nullopt;
}

bool Instruction::names_one_register_twice() const {
  if (info.operand_count_visible < 2) return false;
  const ZydisDecodedOperand &one = operands[info.operand_count_visible - 2],
                            &other = operands[info.operand_count_visible - 1];
  return one.type == ZYDIS_OPERAND_TYPE_REGISTER && other.type == one.type && one.reg.value == other.reg.value;
}

std::optional<Register> Instruction::register_at(std::size_t operand) const {
  if (operand >= info.operand_count || operands[operand].type != ZYDIS_OPERAND_TYPE_REGISTER) return std::nullopt;
  return general_register(operands[operand].reg.value);
}

std::optional<Address> Instruction::absolute(const ZydisDecodedOperand& operand) const {
  ZyanU64 result = 0;
  if (!ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&info, &operand, address, &result))) return std::nullopt;
  return result;
}

std::optional<Instruction> decode(Object& object, Address address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  const auto bytes = object.file().bytes_at(address);
  Instruction instruction{address, {}, {}};
  if (!ZYAN_SUCCESS(
          ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &instruction.info, instruction.operands))) {
    return std::nullopt;
  }
  return instruction;
}

Callee callee_of(Object& object, const Instruction& branch) {
  const Symbol* import = import_through(object, branch);
  if (branch.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    const Address target = branch.absolute(branch.operands[0]).value_or(0);
    const Symbol* symbol = object.symbol_at(target);
    if (symbol != nullptr && !symbol->name.ends_with("$plt")) {
      return {target, symbol->range.begin == target ? symbol->name : ""};
    }
    import = import_of_entry(object, target);
    if (import == nullptr) return {target, ""};
  }
  return import != nullptr ? Callee{import->range.begin, import->name} : Callee{};
}

Callee callee_before(Object& object, Address return_address) {
  // The lengths of a direct call and of one through the global offset table.
  for (const Address length : {5, 6}) {
    const auto call = decode(object, return_address - length);
    if (call && call->is_call() && call->next() == return_address) return callee_of(object, *call);
  }
  return {};
}

}  // namespace cuvet::debuginfo
