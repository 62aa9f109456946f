#include "ptx/rewrite/fusion.h"

#include <algorithm>

#include "ptx/analysis/def_use.h"
#include "ptx/rewrite/builder.h"

namespace cuvet::ptx {
namespace {

// What follows the name, unless that or a guard rules fusing out: an explicit rounding mode does.
std::string_view fusable_form(const Instruction& instruction) {
  const std::string_view form = std::string_view(instruction.mnemonic).substr(instruction.name().size());
  const bool is_plain = form == ".f32" || form == ".ftz.f32" || form == ".f64";
  return is_plain && !instruction.guard && instruction.operands.size() == 3 ? form : "";
}

bool is_sum(const Instruction& instruction) {
  return (instruction.opcode == Opcode::Add || instruction.opcode == Opcode::Sub) && !fusable_form(instruction).empty();
}

// ptxas fuses within a basic block of its own code, and it expands an exact division or root into several.
bool may_jump(const Instruction& instruction) {
  constexpr std::array kStraight = {"mul", "add", "sub", "fma", "mad", "neg",  "abs",  "min",  "max", "mov", "ld",
                                    "st",  "cvt", "and", "or",  "xor", "cvta", "setp", "selp", "shl", "shr"};
  const bool is_approximate = instruction.has("approx") && instruction.type() == Type::F32;
  return !is_approximate && std::find(kStraight.begin(), kStraight.end(), instruction.name()) == kStraight.end();
}

class Fuser {
 public:
  explicit Fuser(const Function& function) : body_(function.body), def_use_(function), stretch_(body_.size()) {
    for (uint32_t at = 1; at < body_.size(); ++at) stretch_[at] = stretch_[at - 1] + may_jump(body_[at - 1]);
  }

  // Which operand of the sum at `at` to fuse: 1 or 2, or 0 to leave it to ptxas.
  std::size_t choose(uint32_t at) const {
    for (const std::size_t operand : {1, 2}) {
      const uint32_t product = product_behind(at, operand);
      if (product == kNone) continue;
      const auto uses = def_use_.uses(body_[at].operands[operand].index);
      if (!std::all_of(uses.begin(), uses.end(), [&](uint32_t use) { return is_sum(body_[use]); })) continue;
      return uses.size() == 1 && keeps_its_factors(product, at) ? operand : 0;
    }
    return 0;
  }

  uint32_t product_behind(uint32_t at, std::size_t operand) const {
    const Operand& value = body_[at].operands[operand];
    const uint32_t made = value.is(Operand::Kind::Register) ? def_use_.only_definition(value.index) : kNone;
    const bool is_product =
        made != kNone && body_[made].opcode == Opcode::Mul && fusable_form(body_[made]) == fusable_form(body_[at]);
    return is_product ? made : kNone;
  }

 private:
  bool keeps_its_factors(uint32_t product, uint32_t sum) const {
    bool keeps = product < sum && stretch_[product] == stretch_[sum];
    for_each_read(body_[product], [&](uint32_t factor) {
      const auto writes = def_use_.definitions(factor);
      const auto next = std::lower_bound(writes.begin(), writes.end(), product);
      keeps = keeps && (next == writes.end() || *next >= sum);
    });
    return keeps;
  }

  const std::vector<Instruction>& body_;
  const DefUse def_use_;
  std::vector<uint32_t> stretch_;  // equal for instructions with no jump between them
};

}  // namespace

void fuse_products(Function& function) {
  const Fuser fuser(function);
  Builder code(function);
  for (uint32_t at = 0; at < function.body.size(); ++at) {
    const Instruction& sum = function.body[at];
    const std::size_t fused = is_sum(sum) ? fuser.choose(at) : 0;
    if (fused == 0) {
      code.append(sum);
      continue;
    }
    // The product stays, unused, for ptxas to drop.
    const std::vector<Operand>& factors = function.body[fuser.product_behind(at, fused)].operands;
    std::vector<Operand> operands = {sum.operands[0], factors[1], factors[2], sum.operands[3 - fused]};
    code.attribute_to(sum);
    if (sum.opcode == Opcode::Sub) {
      Operand& negated = operands[fused == 1 ? 3 : 1];
      negated = code.compute(sum.type(), sum.type() == Type::F32 ? "neg.f32" : "neg.f64", {negated});
    }
    code.emit("fma.rn" + std::string(fusable_form(sum)), std::move(operands));
  }
  function.body = code.take();
}

}  // namespace cuvet::ptx
