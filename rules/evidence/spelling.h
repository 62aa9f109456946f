#pragma once

// How the source spells a call's arguments. It confirms or refutes what the numbers suggest, and is never the only
// evidence.

#include <optional>
#include <string>
#include <vector>

#include "rules/model/run.h"

namespace cuvet::rules {

enum class Role : std::uint8_t { Destination, Source, Value, Size };

// Empty when it is not known. A free's pointer and an allocation's `out` are the Destination.
std::string argument_text(Run& run, const Place& place, Role role);

// A size as a product, with variables replaced by their initializers.
struct SizeSpelling {
  struct Sizeof {
    std::string operand;
    std::uint64_t size = 0;  // 0 unless the operand is a known type
  };

  std::string text;                  // as the call has it; empty when not known
  std::vector<std::string> factors;  // the others, sorted
  std::vector<Sizeof> sizeofs;
  std::optional<Location> computed_at;  // if `text` is a variable

  // `n` for `n * sizeof(float)`, and likewise for a different sizeof.
  bool counts_the_same_as(const SizeSpelling& other) const { return !factors.empty() && factors == other.factors; }
  // It has no sizeof, and no name that may stand for bytes.
  bool reads_as_count() const;
  bool is_literal() const { return !text.empty() && text.front() >= '0' && text.front() <= '9'; }
  bool is_container_size() const { return sizeofs.empty() && factors.size() == 1 && factors[0].ends_with("size()"); }
};

// For an overrun of a buffer that is sized like `n + 1 * sizeof(T)`: says so in the finding, and returns true.
bool blame_precedence(Run& run, const Allocation* allocation, Finding& finding);

SizeSpelling spell_size(Run& run, const Place& place);
// Whether the launch has an argument that is written exactly so.
bool is_given_to(Run& run, const LaunchRecord& launch, const SizeSpelling& size);
// Of a host heap block, if it came straight from malloc.
SizeSpelling spell_block_size(Run& run, const Pointer& block);

}  // namespace cuvet::rules
