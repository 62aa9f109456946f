#pragma once

// Phrases that several rules share.

#include <fmt/core.h>

#include <string>
#include <vector>

#include "rules/model/run.h"

namespace cuvet::rules {

// In backquotes, or `otherwise` if the name is empty.
std::string code(std::string_view name, std::string_view otherwise = "");
// "1 byte", "8 bytes"
std::string counted(std::uint64_t count, std::string_view noun);
// "a `float*`", "an `int`"
std::string a_type(const Type& type);
// "a, b and c"
std::string listed(const std::vector<std::string>& items);
// "20 x 50 x 10", or "3000"
std::string shape(const Dim3& dim);

// "cudaMemcpy", or "the launch"
std::string_view api_of(const Place& place);
// "cudaMemcpy failed with cudaErrorInvalidValue"
std::string outcome_of(const Call& call);
// "kernel `scale`"
std::string kernel_phrase(Run& run, KernelId kernel);
// "device memory", "the host's stack"
std::string_view memory_phrase(MemoryKind kind);
// "reads", "writes", "updates"
std::string_view verb(Access access);
// The note for a size that is a negative int, widened; empty for any other.
std::string negative_size_note(std::uint64_t bytes);

}  // namespace cuvet::rules
