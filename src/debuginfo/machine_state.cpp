#include "src/debuginfo/machine_state.h"

#include <algorithm>

namespace cuvet::debuginfo {

MachineState::Cells::const_iterator MachineState::first_reaching(Address address) const {
  const auto after = cells_.lower_bound(address);
  if (after == cells_.begin()) return after;
  const auto before = std::prev(after);
  return address - before->first < before->second.size ? before : after;
}

void MachineState::clobber() {
  for (unsigned number = 0; number < registers_.size(); ++number) {
    if (number >= kRegisterCount || !survives_calls(number)) registers_[number] = {};
  }
}

Value MachineState::load(Address address, std::size_t size) const {
  const auto cell = first_reaching(address);
  if (cell == cells_.end() || cell->first >= address + size) {
    return {size <= sizeof(Address) ? read_memory(initial_, address, size) : std::nullopt};
  }
  if (cell->first == address && cell->second.size == size) return cell->second.value;
  return {std::nullopt, holds_in({address, address + size}) ? Holds::Yes : Holds::No};
}

void MachineState::store(Address address, std::size_t size, const Value& value) {
  forget({address, address + size});
  cells_[address] = {size, value};
}

void MachineState::forget(const Range& range) {
  if (range.begin < range.end) cells_.erase(first_reaching(range.begin), cells_.lower_bound(range.end));
}

bool MachineState::holds_in(const Range& range) const {
  return range.begin < range.end && std::any_of(first_reaching(range.begin), cells_.lower_bound(range.end),
                                                [](const auto& cell) { return cell.second.value.holds == Holds::Yes; });
}

bool MachineState::holds_anywhere() const {
  return std::ranges::any_of(registers_, [](const Value& value) { return value.holds == Holds::Yes; }) ||
         holds_in_memory();
}

std::optional<Address> MachineState::address_of(const Instruction& instruction, const ZydisDecodedOperand& operand,
                                                Address bias) const {
  if (operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS) return std::nullopt;
  if (const auto fixed = instruction.absolute(operand)) return *fixed + bias;
  const auto part = [&](ZydisRegister name) -> std::optional<Address> {
    if (name == ZYDIS_REGISTER_NONE) return 0;
    const auto number = general_register(name);
    return number ? registers_[*number].known : std::nullopt;
  };
  const auto base = part(operand.mem.base);
  const auto index = part(operand.mem.index);
  if (!base || !index) return std::nullopt;
  return *base + *index * operand.mem.scale + operand.mem.disp.value;
}

bool MachineState::merge(const MachineState& other) {
  bool changed = false;
  const auto weaken = [&](Value& own, const Value& others) {
    const Value both = own.merged(others);
    changed |= both != own;
    own = both;
  };
  for (unsigned number = 0; number < registers_.size(); ++number) weaken(registers_[number], other[number]);
  for (const auto& [address, cell] : other.cells_)
    cells_.try_emplace(address, Cell{cell.size, load(address, cell.size)});
  for (auto& [address, cell] : cells_) weaken(cell.value, other.load(address, cell.size));
  return changed;
}

}  // namespace cuvet::debuginfo
