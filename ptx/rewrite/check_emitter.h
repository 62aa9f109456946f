#pragma once

#include "ptx/rewrite/regions.h"

namespace cuvet::ptx {

// Emits the tests of one access. The quick ones clear a predicate where they fail, and may fail for a valid access.
class CheckEmitter {
 public:
  CheckEmitter(const Module& module, const Function& function, Support& support, Builder& code)
      : module_(module), function_(function), support_(support), code_(code) {}

  void test_addresses(const Instruction& leader, const Group& group, const Operand& valid);
  // Emits the load too, or for an atomic a load of what it will change. `valid` holds either back.
  void load_and_test(const Instruction& instruction, const Check& check, const Operand& valid, const Operand& written);

  // Emits the instruction, with the slow path's decision on each of its accesses.
  void run_carefully(const Instruction& instruction, const std::vector<Check>& checks);

 private:
  struct Fixed {
    Operand begin, size;
  };

  Fixed fixed_extent(const Check& check, Type type);
  void test_fixed(const Instruction& leader, const Group& group, const Operand& valid);
  void test_allocation(const Instruction& leader, const Group& group, const Operand& valid);
  Operand address_of(const Instruction& instruction, const Check& check, int64_t constant = 0);
  Operand low_bits(const Operand& value, uint32_t bytes);
  Operand decide(const Check& check, const Operand& address, const Operand& shape, Guard guard);
  Operand decide_address(const Instruction& instruction, const Check& check);

  const Module& module_;
  const Function& function_;
  Support& support_;
  Builder& code_;
};

}  // namespace cuvet::ptx
