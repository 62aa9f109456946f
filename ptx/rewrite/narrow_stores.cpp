#include "ptx/rewrite/narrow_stores.h"

#include "ptx/analysis/def_use.h"

namespace cuvet::ptx {

bool has_narrow_stores(const Module& module) {
  bool found = false;
  for (const Function& function : module.functions) {
    std::vector<bool> is_masked(function.registers.size());
    for (const Instruction& instruction : function.body) {
      const std::string_view name = instruction.name();
      if (name == "and" || name == "or" || name == "bfi" || name == "prmt")
        for_each_written(instruction, [&](uint32_t reg) { is_masked[reg] = true; });
      if (name != "st" || (instruction.space() != Space::Global && instruction.space() != Space::Generic)) continue;
      found |= size_of(instruction.type()) * instruction.lanes() == 1;
      for_each_register(instruction.operands.at(1), [&](uint32_t reg) { found |= is_masked[reg]; });
    }
  }
  return found;
}

}  // namespace cuvet::ptx
