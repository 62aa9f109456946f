#include "src/debuginfo/slots.h"

#include <cstring>

#include "src/debuginfo/machine_code.h"
#include "src/debuginfo/owners.h"

namespace cuvet::debuginfo {
namespace {

// Where the declared variable that holds a slot starts, from the frame pointer.
std::optional<std::int64_t> start_of_variable(Object& object, Address pc, std::int64_t offset) {
  constexpr Address kFramePointer = Address{1} << 60;
  FrameState state{.cfa = kFramePointer + 2 * sizeof(Address)};
  state.registers[kRbp] = kFramePointer;
  const auto activations = object.debug_info().activations_at(pc);
  for (const Activation& activation : activations) {
    for (const Die& variable : variables_in(activation.scopes)) {
      const auto pieces = locate_variable(variable, {pc, 0, activations.back().function, &state});
      if (pieces.size() == 1 &&
          kFramePointer + offset - pieces[0].address < object.types().from(variable.type()).size) {
        return pieces[0].address - kFramePointer;
      }
    }
  }
  return std::nullopt;
}

// Whether the address that an instruction takes goes nowhere but into the next call, and that call is the toolkit's.
bool only_for_toolkit(Object& object, const Instruction& taking, Address function_end) {
  std::array<bool, kRegisterCount> holders{};
  holders[taking.register_at(0).value_or(kRax)] = true;
  for (const Instruction& instruction : Instructions(object, {taking.next(), function_end})) {
    if (instruction.is_jump()) return false;
    if (instruction.is_call()) {
      for (unsigned number = 0; number < kRegisterCount; ++number) {
        if (holders[number] && survives_calls(number)) return false;
      }
      return owner_of_symbol(callee_of(object, instruction).name) == Owner::Toolkit;
    }
    const auto to = instruction.register_at(0);
    const auto from = instruction.register_at(1);
    if (!from || !holders[*from]) continue;
    if (!to) return false;
    holders[*to] = true;
  }
  return false;
}

struct Mention {
  Range function;
  bool assigns = false, takes_address = false;
};

// What the instruction that covers `at` does with `address`, if it names it.
std::optional<Mention> mention_at(Object& object, Address at, Address address) {
  const Range function = object.file().function_around(at);
  for (const Instruction& instruction : Instructions(object, function)) {
    if (instruction.next() <= at) continue;
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
      if (instruction.absolute(operand) != address) continue;
      return Mention{function, operand.actions == ZYDIS_OPERAND_ACTION_WRITE, instruction.is(ZYDIS_MNEMONIC_LEA)};
    }
    return std::nullopt;
  }
  return Mention{.takes_address = true};
}

// The functions that read the variable or call the function at an address. Absent if a pointer may lead there.
std::optional<std::vector<Range>> direct_users(Object& object, Address address) {
  std::vector<Range> users;
  // Any use shows as four bytes: the address itself (in data, a relocation or an exported symbol), or its distance
  // from the end of an instruction, which may have up to four more bytes.
  for (const Address start : object.file().segment_starts()) {
    const auto bytes = object.file().bytes_at(start);
    const bool code = object.file().is_code(start);
    std::uint32_t word = 0;
    for (std::size_t i = 0; i + sizeof word <= bytes.size(); ++i) {
      std::memcpy(&word, &bytes[i], sizeof word);
      if (word == address) return std::nullopt;
      const auto beyond = static_cast<std::uint32_t>(address - word - (start + i + sizeof word));
      const auto mention = code && beyond <= sizeof word ? mention_at(object, start + i, address) : std::nullopt;
      if (mention && mention->takes_address) return std::nullopt;
      if (mention && !mention->assigns) users.push_back(mention->function);
    }
  }
  return users;
}

bool is_own_global(Object& object, Address address) {
  const Symbol* symbol = object.symbol_at(address);
  return symbol != nullptr && symbol->range == Range{address, address + sizeof(std::int32_t)};
}

}  // namespace

bool is_never_read(Object& object, Address address) {
  const auto readers = is_own_global(object, address) ? direct_users(object, address) : std::nullopt;
  return readers && readers->empty();
}

bool is_read_only_under_main(Object& object, Address address) {
  constexpr std::size_t kMostFunctions = 32;
  if (!is_own_global(object, address)) return false;
  std::vector<Address> reached{address};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const auto users = reached.size() <= kMostFunctions ? direct_users(object, reached[i]) : std::nullopt;
    if (!users) return false;
    for (const Range& user : *users) {
      const Symbol* function = object.symbol_at(user.begin);
      // Exception handlers are in the cold part of a function.
      if (function == nullptr || function->name.ends_with(".cold")) return false;
      if (function->name != "main" && std::ranges::find(reached, user.begin) == reached.end())
        reached.push_back(user.begin);
    }
  }
  return true;
}

bool is_private_slot(Object& object, Address pc, std::int64_t offset) {
  const Range function = object.file().function_around(pc);
  if (!object.file().uses_frame_pointer(pc)) return false;
  // Without debug information, any lower address that is taken may be that of an array or struct around the slot.
  const auto start = start_of_variable(object, pc, offset);
  for (const Instruction& instruction : Instructions(object, function)) {
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != ZYDIS_REGISTER_RBP) continue;
      const std::int64_t taken = operand.mem.disp.value;
      if (taken > offset || (start && taken < *start)) continue;
      if (operand.mem.index != ZYDIS_REGISTER_NONE) return false;
      if (instruction.is(ZYDIS_MNEMONIC_LEA) && instruction.register_at(0) != kRsp &&
          (taken == offset || !only_for_toolkit(object, instruction, function.end))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace cuvet::debuginfo
