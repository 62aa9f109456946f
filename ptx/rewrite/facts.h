#pragma once

#include "ptx/analysis/cfg.h"
#include "ptx/analysis/origins.h"

namespace cuvet::ptx {

// A function's control and data flow. It keeps a reference to the function, whose body must not change meanwhile.
struct Flow {
  Flow(const Module& module, const Function& analysed);

  // Whether instruction `a` has run whenever `b` does.
  bool precedes(uint32_t a, uint32_t b) const;
  // Whether a register is written by one instruction, before all its uses: then it means one thing wherever it is read.
  bool is_stable(uint32_t reg) const { return reg < stable_.size() && stable_[reg]; }

  const Function& function;
  const Cfg cfg;
  const DefUse def_use;

 private:
  std::vector<bool> stable_;
};

// What is known of an integer, read as signed.
struct Number {
  static constexpr uint32_t kMaxZeros = 5;

  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
  uint32_t zeros = 0;  // low bits

  static Number constant(int64_t value);
  bool is_multiple_of(uint32_t width) const { return (uint32_t{1} << zeros) >= width; }
  bool operator==(const Number&) const = default;
};

// The range and alignment of each integer register, and of its distance from the pointer that it is derived from.
class Numbers {
 public:
  // `block` is the shape of every block, or zeros.
  Numbers(const Module& module, const Flow& flow, const Origins& origins, std::array<uint32_t, 3> block);

  // Of a register, constant, variable or Address.
  Number value(const Operand& operand) const;
  Number offset(const Operand& operand) const;

 private:
  struct Known {
    Number value;
    Number offset;
    bool is_set = false;
  };

  bool update(uint32_t reg, uint32_t at, bool gives_up_ranges);
  std::optional<int64_t> loop_limit(uint32_t reg, uint32_t at) const;
  Number special(Special which) const;
  Number value_of(const Instruction& definition) const;
  Number offset_of(const Instruction& definition) const;
  Number product(const Instruction& definition) const;

  const Module& module_;
  const Flow& flow_;
  const Origins& origins_;
  const std::array<uint32_t, 3> block_;
  std::vector<Known> known_;
};

}  // namespace cuvet::ptx
