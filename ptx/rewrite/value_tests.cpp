#include "ptx/rewrite/value_tests.h"

#include <utility>

#include "ptx/rewrite/value_uses.h"

namespace cuvet::ptx {
namespace {

// Data that has NaNs of its own then takes the slow path, which a small saving does not justify.
constexpr size_t kFewestMerged = 4;

bool spreads_nan(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const bool computes =
      opcode == Opcode::Add || opcode == Opcode::Sub || opcode == Opcode::Mul || opcode == Opcode::Fma;
  return computes && instruction.type() == Type::F32 && !instruction.guard && !instruction.has("sat");
}

}  // namespace

void merge_float_tests(const Function& function, const std::vector<Step>& steps, Region& region) {
  struct Carrier {
    uint32_t written_at = 0;
    std::vector<uint32_t> loads;
  };
  std::map<uint32_t, Carrier> carriers;  // by register; each load is in one
  const auto settle = [&](const Carrier& carrier) {
    if (carrier.loads.size() < kFewestMerged) return;
    region.nan_tests.insert(carrier.written_at);
    for (const uint32_t load : carrier.loads) region.value_tests.erase(load);
  };
  for (uint32_t at = region.begin; at < region.decision; ++at) {
    const Instruction& instruction = function.body[at];
    if (instruction.opcode == Opcode::Bra || instruction.opcode == Opcode::Label) {
      for (const auto& [reg, carrier] : std::exchange(carriers, {})) settle(carrier);
    }
    Carrier result{at};
    for_each_read(instruction, [&](uint32_t reg) {
      if (const auto source = spreads_nan(instruction) ? carriers.extract(reg) : decltype(carriers)::node_type()) {
        result.loads.insert(result.loads.end(), source.mapped().loads.begin(), source.mapped().loads.end());
      }
    });
    for_each_written(instruction, [&](uint32_t reg) {
      if (const auto overwritten = carriers.extract(reg)) settle(overwritten.mapped());
    });
    if (!result.loads.empty()) {
      carriers[instruction.operands[0].index] = std::move(result);
    } else if (region.value_tests.contains(at) && instruction.type() == Type::F32 && !instruction.guard) {
      carriers[loaded_lane(instruction, steps[at].checks.back().tested_lane).index] = {at, {at}};
    }
  }
  for (const auto& [reg, carrier] : carriers) settle(carrier);
}

}  // namespace cuvet::ptx
