// The instruction forms of the differential test, and the operands that they are run on.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace cuvet::test {

// The bound on an approximate instruction's error. Both are 0 for one that must give the GPU's bits.
struct Tolerance {
  double relative = 0, absolute = 0;
};

// PTX that reads up to four operands, as %a16, %a32, %a64 or the predicate %ap, and likewise %b, %c and %d. It leaves
// results in %r16, %r32, %r64, %rp and %rq, which start as zero. Each thread has 32 bytes of its own at %global,
// %shared and %local, which start as its operands. %t32, %u32, %t64, %t16, %u16 and %tp are free, and %lane is set.
struct Form {
  std::string name;
  std::string code;
  // PTX types, or "count" for small numbers and "angle" for floats within a turn.
  std::vector<std::string> operand_types;
  std::string result_type;
  Tolerance tolerance;

  bool is_approximate() const { return tolerance.relative > 0 || tolerance.absolute > 0; }
};

inline constexpr uint32_t kFormThreads = 1024;
using Operands = std::array<uint64_t, 4>;

std::vector<Form> all_forms();
// For each thread. Every pair of edge values comes first, and seeded random ones follow.
std::vector<Operands> operands_of(const Form& form);

extern const char* const kModuleHeader;
// Takes the address of the operands and that of one 64-bit result for each thread, and runs as one block.
std::string kernel_of(const Form& form, const std::string& name);

// What is kept of a form's results: a hash, or for an approximate form a sample.
std::vector<uint64_t> answer_of(const Form& form, const std::vector<uint64_t>& results);

std::string replaced(std::string text, const std::string& from, const std::string& to);

}  // namespace cuvet::test
