// Decides how each access of a function is checked.
#pragma once

#include "ptx/analysis/accesses.h"
#include "ptx/rewrite/indices.h"
#include "ptx/rewrite/passed_arrays.h"
#include "ptx/rewrite/rewrite.h"
#include "ptx/rewrite/support.h"

namespace cuvet::ptx {

// The memory that an access must stay in.
struct Extent {
  enum class Kind : uint8_t { None, Variable, Passed, SharedMemory, Allocation };

  Kind kind = Kind::None;
  Operand variable;  // or the parameter that is passed an array
  PassedArray passed;
  Operand origin, begin, end;               // registers that hold an Allocation's pointer and bounds
  std::optional<uint32_t> argument_offset;  // of that pointer, if the host gives limits in place of the bounds

  bool operator==(const Extent&) const = default;
};

struct Check {
  // An address whose distance from its origin is a multiple of its width is aligned if that origin is.
  enum class Alignment : uint8_t { None, OfOrigin, OfAddress };

  MemoryAccess access;
  Space space = Space::Generic;  // the access's or, for a generic one, its origin's
  uint32_t site = 0;
  Extent extent;
  Alignment alignment = Alignment::None;
  std::optional<Index> index;
  bool has_narrow_offset = false;
  uint32_t tested_lane = kNone;    // the loaded value that is compared with the fill pattern
  bool counts_on_written = false;  // it would have one, but for Tailoring::written_arguments
  bool samples_value = false;      // only the first blocks compare it, because that takes a load of its own

  bool tests_address() const { return extent.kind != Extent::Kind::None || alignment != Alignment::None; }
  bool tests_value() const { return tested_lane != kNone; }
};

// What one instruction does to memory.
struct Step {
  std::vector<Check> checks;
  // Sets of Space bits. Memory that no kernel writes is left out.
  uint8_t reads = 0;
  uint8_t writes = 0;
  bool may_fault = false;  // when it runs on values that a failed check has left wrong
};

// Adds the lookups of bounds to the function, and its sites to `checks`. Returns a step for each instruction.
std::vector<Step> plan_checks(const Module& module, Function& function, const CheckOptions& options,
                              const PassedArrays& passed, Support& support, Checks& checks);

// A finding names the line that called into such a file.
bool is_toolkit_header(std::string_view path);

// Whether the access is a means of communication between threads, which must happen exactly once.
bool is_synchronizing(const Instruction& access);

}  // namespace cuvet::ptx
