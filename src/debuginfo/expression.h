#pragma once

// Works out where a variable is, from its DWARF location and a frame's registers.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "interposer/events.h"
#include "src/debuginfo/die.h"

namespace cuvet::debuginfo {

// In the order of FrameState::registers.
enum Register : std::uint8_t {
  kRax,
  kRdx,
  kRcx,
  kRbx,
  kRsi,
  kRdi,
  kRbp,
  kRsp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kRegisterCount = 16
};

constexpr bool survives_calls(unsigned number) {
  return number == kRbx || number == kRbp || number == kRsp || number >= kR12;
}

// Reads up to eight bytes from the copies of the program's memory.
std::optional<std::uint64_t> read_memory(std::span<const MemoryCopy> memory, Address address, std::size_t size = 8);

struct FrameContext {
  Address pc = 0;  // the file's own address, inside the instruction
  Address bias = 0;
  Die function;  // the one that owns the frame, which an inlined one does not
  const FrameState* state = nullptr;
  bool all_registers = false;
  std::span<const MemoryCopy> memory;
};

// Optimised code may keep each part of a variable in another place.
struct Piece {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;   // 0 for the whole variable
  Address address = 0;      // 0 if it is not in memory
  std::uint64_t value = 0;  // if it is not in memory
};

// The pieces whose place is known.
std::vector<Piece> locate_variable(const Die& variable, const FrameContext& frame);

// The stack slot that a variable was last in, or 0. Clang says that a variable is only in a register once it has been
// loaded to be passed to a call, though its slot usually still holds it.
Address former_slot(const Die& variable, const FrameContext& frame);

}  // namespace cuvet::debuginfo
