#pragma once

#include <map>

#include "ptx/rewrite/facts.h"

namespace cuvet::ptx {

// Tells loaded values that are computed with from those that are only moved, such as padding and bit-fields, and from
// those that are used only under a condition, such as the members of a union.
class ValueUses {
 public:
  ValueUses(const Flow& flow, const Origins& origins) : flow_(flow), origins_(origins) {}

  // The last lane of the load at `at` whose value is certainly computed with, or kNone.
  uint32_t computed_lane(uint32_t at);

 private:
  bool is_computed_with(uint32_t reg, uint32_t load, int depth);
  bool has_effect(const Instruction& computation, int depth) const;
  bool always_follows(uint32_t use, uint32_t load) const;
  bool is_array_element(uint32_t load) const;
  bool is_computed_tile(const Instruction& store);

  const Flow& flow_;
  const Origins& origins_;
  std::map<std::pair<Root::Kind, uint32_t>, bool> computed_tiles_;
  mutable int steps_left_ = 0;
};

// The register or sink that gets one lane of a load.
const Operand& loaded_lane(const Instruction& load, uint32_t lane);

}  // namespace cuvet::ptx
