#include "ptx/rewrite/narrow_stores.h"

#include <algorithm>

#include "ptx/analysis/def_use.h"

namespace cuvet::ptx {
namespace {

bool may_be_global(const Instruction& access) {
  return access.space() == Space::Global || access.space() == Space::Generic;
}

bool is_narrow_itself(const Instruction& instruction) {
  const std::string_view name = instruction.name();
  if (name == "st") return may_be_global(instruction) && size_of(instruction.type()) * instruction.lanes() == 1;
  return (name == "atom" || name == "red") && may_be_global(instruction) &&
         (instruction.has("and") || instruction.has("or") || instruction.has("cas"));
}

// However the result gets back to memory, a bit-field's update starts by masking the word that was there.
bool masks_a_loaded_word(const Function& function) {
  const DefUse def_use(function);
  std::vector<bool> is_loaded(function.registers.size());
  std::vector<uint32_t> pending;
  const auto mark_result = [&](const Instruction& instruction) {
    for_each_written(instruction, [&](uint32_t reg) {
      if (!is_loaded[reg]) pending.push_back(reg);
      is_loaded[reg] = true;
    });
  };
  for (const Instruction& instruction : function.body) {
    if (instruction.opcode == Opcode::Ld && may_be_global(instruction)) mark_result(instruction);
  }
  while (!pending.empty()) {
    const uint32_t reg = pending.back();
    pending.pop_back();
    for (const uint32_t use : def_use.uses(reg)) {
      const std::string_view name = function.body[use].name();
      if (name == "and" || name == "or" || name == "bfi" || name == "prmt" || name == "lop3") return true;
      if (name == "mov" || name == "cvt" || name == "selp") mark_result(function.body[use]);
    }
  }
  return false;
}

}  // namespace

bool has_narrow_stores(const Module& module) {
  return std::any_of(module.functions.begin(), module.functions.end(), [](const Function& function) {
    return std::any_of(function.body.begin(), function.body.end(), is_narrow_itself) || masks_a_loaded_word(function);
  });
}

}  // namespace cuvet::ptx
