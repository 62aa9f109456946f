// What a kernel does with its arguments, found by running it once on symbols: through calls, loops and stack slots.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "ptx/analysis/accesses.h"
#include "ptx/summary/expressions.h"

namespace cuvet::ptx {

// Each place is followed by the one that called or inlined it. The paths are views into the modules.
struct SourcePlace {
  std::string_view file;
  uint32_t line = 0;

  bool operator==(const SourcePlace&) const = default;
};
using SourceStack = std::vector<SourcePlace>;

enum class ValueClass : uint8_t { Unknown, Integer, Float, Pointer };

// `offset` bytes from a pointer, plus some multiple of `stride`.
struct Displacement {
  int64_t offset = 0;
  uint64_t stride = 0;

  bool operator==(const Displacement&) const = default;
};

// An access in terms of nothing but the launch, the thread's position and the iterations of loops.
struct AccessFormula {
  ExpressionId offset = kNone;
  ExpressionId condition = kNone;
  std::vector<uint32_t> loops;
  std::vector<ExpressionId> repeats;  // for each of those
};

struct TracedAccess {
  // It starts from dynamic shared memory, a .global or .const variable, or a pointer among the argument bytes.
  bool is_dynamic_shared = false;
  const Variable* variable = nullptr;
  uint32_t argument_offset = kNone;
  std::vector<Displacement> hops;  // where each further pointer was loaded from
  Displacement place;
  MemoryAccess::Kind kind = MemoryAccess::Kind::Read;
  uint32_t width = 0;
  uint32_t element_width = 0;
  ValueClass value = ValueClass::Unknown;
  uint8_t uses = 0;  // of what it reads: a set of Use
  SourceStack source;

  ExpressionId address = kNone;
  ExpressionId pointer = kNone;          // the last one followed
  ExpressionId condition = kNone;        // under which a thread makes the access
  uint32_t loop = kNone;                 // the innermost that it is in
  std::optional<AccessFormula> formula;  // made when it is first needed
};

struct DevicePrintf {
  struct Argument {
    uint32_t offset = 0;
    uint32_t size = 0;
    ValueClass value = ValueClass::Unknown;

    bool operator==(const Argument&) const = default;
  };

  std::vector<std::string> formats;
  std::vector<Argument> arguments;
  SourceStack source;

  bool operator==(const DevicePrintf&) const = default;
};

struct Summary {
  std::vector<TracedAccess> accesses;
  std::vector<DevicePrintf> printfs;  // those whose formats and arguments are all known
  bool is_complete = true;            // no other access can go through an argument
  SourceStack source;
  Expressions expressions;
};

struct Definition {
  const Module* module = nullptr;
  const Function* function = nullptr;
};

struct SummaryOptions {
  // What the kernel's signature says of each parameter, where that is known.
  std::vector<ValueClass> parameters;
  // Finds a function that another module defines, or gives an empty Definition.
  std::function<Definition(const std::string& name)> link;
};

// Past these limits the summary is cut short, and not complete.
inline constexpr size_t kMaxSummarySteps = 400'000;
inline constexpr size_t kMaxSummaryAccesses = 8192;
inline constexpr size_t kMaxSummaryDepth = 48;  // of calls and loops together
inline constexpr size_t kMaxHops = 4;

Summary summarize(Definition kernel, const SummaryOptions& options = {});

struct LaunchShape {
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint64_t dynamic_shared = 0;
  std::span<const uint8_t> arguments;
};

// What one access does in one launch, whatever memory holds.
struct Footprint {
  bool is_certain = false;  // some thread makes it
  bool is_impossible = false;
  // From the access's pointer. Some thread touches byte `begin`, and some thread byte `end - 1`. Where the index is too
  // involved for the search, or depends on data in part, others may go further.
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
};

Footprint footprint(Summary& summary, size_t access, const LaunchShape& launch);

}  // namespace cuvet::ptx
