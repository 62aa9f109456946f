#pragma once

// What is known of registers and memory at a point in the code, while one value is followed through it.

#include <array>
#include <map>
#include <optional>

#include "src/debuginfo/machine_code.h"

namespace cuvet::debuginfo {

// Whether something holds the value that is followed.
enum class Holds : std::uint8_t { No, Maybe, Yes };

struct Value {
  std::optional<std::uint64_t> known;
  Holds holds = Holds::No;

  // What is true of both.
  Value merged(const Value& other) const {
    return {known == other.known ? known : std::nullopt, std::max(holds, other.holds)};
  }
  bool operator==(const Value&) const = default;
};

class MachineState {
 public:
  // `memory` is as it was at the start, and must outlive the state.
  explicit MachineState(std::span<const MemoryCopy> memory) : initial_(memory) {}

  // The vector registers come after the general ones.
  Value& operator[](unsigned number) { return registers_[number]; }
  const Value& operator[](unsigned number) const { return registers_[number]; }

  // Forgets the registers that a call may change.
  void clobber();

  Value load(Address address, std::size_t size) const;
  void store(Address address, std::size_t size, const Value& value);
  void forget(const Range& range);
  bool holds_in(const Range& range) const;
  bool holds_in_memory() const { return holds_in({0, ~Address{0}}); }
  // The heap and the globals lie below the stack.
  bool holds_outside_stack() const { return holds_in({0, registers_[kRsp].known.value_or(~Address{0})}); }
  bool holds_anywhere() const;
  bool was_stored(const Range& range) const { return cells_.lower_bound(range.begin) != cells_.lower_bound(range.end); }

  // The address in the process that a memory operand names.
  std::optional<Address> address_of(const Instruction& instruction, const ZydisDecodedOperand& operand,
                                    Address bias) const;

  // Keeps what is true on both paths, and says whether that changed anything.
  bool merge(const MachineState& other);

 private:
  struct Cell {
    std::size_t size = 0;
    Value value;
    bool operator==(const Cell&) const = default;
  };
  using Cells = std::map<Address, Cell>;
  Cells::const_iterator first_reaching(Address address) const;

  std::span<const MemoryCopy> initial_;
  std::array<Value, kRegisterCount + kVectorCount> registers_{};
  Cells cells_;  // what was stored since the start
};

}  // namespace cuvet::debuginfo
