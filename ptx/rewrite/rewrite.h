// Adds memory checks to PTX. docs/kernel-checks.md describes the code that it makes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ptx/analysis/accesses.h"
#include "ptx/rewrite/protocol.h"

namespace cuvet::ptx {

// What holds for every launch of a module's one kernel. Such a kernel gets a last parameter, with a protocol::Bounds
// for each of its Checks::Function::limits, which saves it the lookups of its arguments and the registers for their
// bounds.
struct Tailoring {
  std::array<uint32_t, 3> block{};          // its shape; zeros if that varies
  std::vector<uint32_t> written_arguments;  // the offsets of pointers to memory that does not hold the pattern
};

// A kernel whose name ends in this is a twin of the one without it, and is tailored to fit every launch.
constexpr std::string_view kTwinSuffix = "$twin";
inline std::string without_twin_suffix(const std::string& kernel) {
  return kernel.substr(0, kernel.size() - (kernel.ends_with(kTwinSuffix) ? kTwinSuffix.size() : 0));
}

struct CheckOptions {
  bool bounds = true;
  bool alignment = true;
  bool initialization = true;
  // Whether to check a kernel, by its name. Device functions are checked if a selected kernel may call them.
  std::function<bool(const std::string&)> selects;
  bool is_linked = false;  // with other modules
  uint32_t unit = 0;       // keeps its added names apart from theirs
  std::optional<Tailoring> tailoring;
};

// One checked access.
struct Site {
  uint32_t function = 0;  // Checks::functions[function]
  std::string file;       // empty without line information
  uint32_t line = 0;
  MemoryAccess::Kind action = MemoryAccess::Kind::Read;
  int32_t argument_offset = -1;  // the kernel argument that its pointer is, or was loaded through
  bool loaded = false;           // its pointer was read from memory
  std::string variable;          // the variable that its pointer comes from, if it does
  bool dynamic_shared = false;
};

// Of one kernel. Half are kept for the plain bounds of its arguments, from which any other limit follows.
constexpr uint32_t kMaxLimits = 96;

// The first and the last address A for which the bytes [A + low, A + high) lie in the allocation that an argument
// points to. There are none if that pointer is not aligned.
struct Limit {
  uint32_t argument_offset = 0;
  uint32_t alignment = 1;
  int64_t low = 0, high = 0;
  // With a scale, A is the pointer plus so many bytes for each step of a 32-bit index, and the Bounds are the first
  // such index and their number.
  uint32_t scale = 0;
  bool is_signed = false;
  bool is_written = false;  // the kernel counts on the argument being one of Tailoring::written_arguments

  // For a pointer into [begin, end).
  protocol::Bounds apply(int64_t pointer, int64_t begin, int64_t end) const;
  bool operator==(const Limit&) const = default;
};

// What the host needs to run a rewritten module.
struct Checks {
  struct Function {
    std::string name;
    std::vector<std::string> kernels;  // the module's kernels that may run it
    std::vector<Limit> limits;         // with none, it has no added parameter
  };

  // The variable that the host fills with a Binding before a kernel runs; empty if nothing needed a check.
  std::string binding;
  bool uses_heap = false;
  bool has_narrow_stores = false;
  std::vector<Site> sites;
  std::vector<Function> functions;
};

// %envreg0 to %envreg31, which only a cooperative launch has a use for.
inline bool is_driver_register(const Operand& operand) {
  return operand.is(Operand::Kind::Special) && operand.index - static_cast<uint32_t>(Special::Envreg0) < 32;
}

// Throws Error for an instruction that is malformed.
Checks add_checks(Module& module, const CheckOptions& options);

}  // namespace cuvet::ptx
