#pragma once

#include <map>

#include "ptx/rewrite/builder.h"
#include "ptx/rewrite/facts.h"

namespace cuvet::ptx {

// An address register as its root + `value` * `scale` + `constant`. Testing the 32-bit value takes half the
// instructions.
struct Index {
  Operand value;
  bool is_signed = false;
  uint32_t scale = 1;
  int64_t constant = 0;
};

class Indices {
 public:
  Indices(Function& function, const Flow& flow, const Origins& origins, const Numbers& numbers)
      : function_(function), flow_(flow), origins_(origins), numbers_(numbers) {}

  // For an address with one root.
  std::optional<Index> of(const Operand& address);
  // The value is a copy, because the program's register may have moved on by the time of the test.
  void emit_before(uint32_t at, Builder& code) const;

 private:
  const Instruction* stable_definition(const Operand& operand, uint32_t& at) const;
  std::optional<Index> of_term(const Operand& term, uint32_t sum);
  std::optional<Index> copy(uint32_t at, const Operand& value, Type type, int64_t scale);

  Function& function_;
  const Flow& flow_;
  const Origins& origins_;
  const Numbers& numbers_;
  std::map<uint32_t, std::pair<Operand, Operand>> copies_;  // by the instruction that reads the original
};

}  // namespace cuvet::ptx
