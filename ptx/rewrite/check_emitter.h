#pragma once

#include "ptx/rewrite/regions.h"

namespace cuvet::ptx {

// Emits the tests of one access. The quick ones clear a predicate where they fail, and may fail for a valid access.
class CheckEmitter {
 public:
  CheckEmitter(const Module& module, Function& function, Support& support, Builder& code, std::vector<Limit>& limits)
      : module_(module), function_(function), support_(support), code_(code), limits_(limits) {}

  void test_addresses(const Instruction& leader, const Group& group, const Operand& valid);
  // For each instruction of a region in turn, and for the label after it: forgets what later tests cannot reuse.
  void pass(const Instruction& instruction);
  // Emits an instruction that runs only if `allowed`.
  void run_if(const Instruction& instruction, const Operand& allowed, bool else_zero = false);
  // Emits the load too, or for an atomic a load of what it will change. `valid` holds either back.
  void load_and_test(const Instruction& instruction, const Check& check, const Operand& valid, const Operand& written);

  // Emits the instruction, with the slow path's decision on each of its accesses.
  void run_carefully(const Instruction& instruction, const std::vector<Check>& checks);

 private:
  struct Fixed {
    Operand begin, size;
  };
  struct Computed {
    uint32_t origin = 0;
    Limit limit;
    std::pair<Operand, Operand> range;
  };

  Fixed fixed_extent(const Check& check, Type type);
  void test_fixed(const Instruction& leader, const Group& group, const Operand& valid);
  void test_allocation(const Instruction& leader, const Group& group, const Operand& valid);
  void test_alignment(const Instruction& leader, const Check& check, const Operand& valid);
  bool test_index(const Instruction& leader, const Group& group, Limit limit, const Operand& valid);
  std::pair<Operand, Operand> compute_limit(const Extent& extent, const Limit& limit);
  bool has_room_for(const Limit& limit) const;
  std::pair<Operand, Operand> load_limit(const Limit& limit);
  Operand address_of(const Instruction& instruction, const Check& check, int64_t constant = 0);
  Operand is_early_block();
  Operand low_bits(const Operand& value, uint32_t bytes);
  Operand bytes_read(const Instruction& copy, uint32_t width);
  Operand decide(const Instruction& instruction, const Check& check);

  const Module& module_;
  Function& function_;
  Support& support_;
  Builder& code_;
  std::vector<Limit>& limits_;
  std::vector<Computed> computed_;
};

}  // namespace cuvet::ptx
