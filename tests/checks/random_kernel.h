#pragma once

#include <cstdint>
#include <string>

namespace cuvet::test {

// Kernel `k(a, b, rows, shift)`, for one block of kThreads threads and free of races. `a` and `b` hold kWords words,
// and `rows` two pointers to as many. All four are `shift` bytes past the pointers given. Each statement is its own
// line.
struct RandomKernel {
  static constexpr std::uint32_t kThreads = 40;
  static constexpr std::uint32_t kWordsPerThread = 16;
  static constexpr std::uint32_t kWords = kThreads * kWordsPerThread;
  static constexpr std::uint32_t kStatements = 12;

  // On `bad_line`, unless it is 0, one thread goes one element past the end of its array or before the start.
  RandomKernel(std::uint32_t seed, std::uint32_t bad_line);

  std::string text;
};

}  // namespace cuvet::test
