#include "ptx/rewrite/rewrite.h"

#include <algorithm>
#include <map>

#include "ptx/analysis/call_graph.h"
#include "ptx/rewrite/check_emitter.h"

namespace cuvet::ptx {
namespace {

// Writes a function's new body: its code with quick checks, and after that the careful copy of each region.
class FunctionRewriter {
 public:
  FunctionRewriter(const Module& module, Function& function, Support& support, const std::vector<Step>& steps,
                   std::vector<Limit>& limits)
      : function_(function),
        steps_(steps),
        labels_(function.label_positions()),
        code_(function),
        emitter_(module, function, support, code_, limits) {}

  void run(const std::vector<Region>& regions) {
    std::vector<Detour> detours;
    uint32_t next = 0;
    for (const Region& region : regions) {
      copy(next, region.begin);
      detours.push_back(emit_quick(region));
      next = region.end;
    }
    copy(next, function_.body.size());
    code_.emit("ret", {});
    for (size_t i = 0; i < regions.size(); ++i) emit_careful(regions[i], detours[i]);
    function_.body = code_.take();
  }

 private:
  struct Detour {
    uint32_t careful = 0, rejoin = 0;  // labels
    std::vector<Operand> saved;
    Operand valid, written;  // predicates: no address test has failed, and no value test
  };

  void copy(uint32_t begin, uint32_t end) {
    for (uint32_t at = begin; at < end; ++at) code_.append(function_.body[at]);
  }

  Detour emit_quick(const Region& region) {
    code_.attribute_to(function_.body[region.begin]);
    Detour detour{function_.add_label(), function_.add_label()};
    for (const uint32_t reg : region.saved) {
      const Register original = function_.registers[reg];
      detour.saved.push_back(code_.fresh(original.type));
      function_.registers.back().lanes = original.lanes;
      code_.move(detour.saved.back(), Operand::reg(reg));
    }
    detour.valid = code_.compute(Type::Pred, "mov.pred", {Operand::integer(1)});
    if (!region.value_tests.empty()) detour.written = code_.compute(Type::Pred, "mov.pred", {Operand::integer(1)});

    auto group = region.groups.begin();
    bool is_in_doubt = region.has_loop;
    for (uint32_t at = region.begin; at <= region.decision; ++at) {
      for (; group != region.groups.end() && group->place == at; ++group) {
        code_.attribute_to(function_.body[group->leader]);
        emitter_.test_addresses(function_.body[group->leader], *group, detour.valid);
        is_in_doubt = true;
      }
      const bool tests_value = std::binary_search(region.value_tests.begin(), region.value_tests.end(), at);
      if (tests_value) {
        emitter_.load_and_test(function_.body[at], steps_[at].checks.back(), detour.valid, detour.written);
        is_in_doubt = true;
      } else if (at < region.decision) {
        is_in_doubt ? emit_in_doubt(region, detour, at) : code_.append(function_.body[at]);
      }
    }
    leave_if_failed(detour);
    copy(region.decision, region.end);
    code_.place(detour.rejoin);
    return detour;
  }

  void emit_in_doubt(const Region& region, const Detour& detour, uint32_t at) {
    Instruction instruction = function_.body[at];
    if (steps_[at].may_fault || steps_[at].writes != 0) return emitter_.run_if(instruction, detour.valid);
    if (instruction.opcode == Opcode::Bra) {
      const uint32_t target = labels_[instruction.operands[0].index];
      const bool leaves = target < region.begin || target >= region.decision;
      if (leaves || (target < at && region.loop_may_run_away)) leave_if_failed(detour);
      // Held-back loads may make the lanes of a warp disagree.
      instruction.mnemonic = "bra";
    }
    code_.append(std::move(instruction));
  }

  void leave_if_failed(const Detour& detour) {
    const bool tests_values = detour.written.is(Operand::Kind::Register);
    const Operand passed =
        tests_values ? code_.compute(Type::Pred, "and.pred", {detour.valid, detour.written}) : detour.valid;
    code_.emit("bra", {Operand::label(detour.careful)}, unless(passed));
  }

  void emit_careful(const Region& region, const Detour& detour) {
    code_.attribute_to(function_.body[region.begin]);
    code_.place(detour.careful);
    for (size_t i = 0; i < region.saved.size(); ++i) code_.move(Operand::reg(region.saved[i]), detour.saved[i]);
    std::map<uint32_t, uint32_t> copied_labels;
    for (uint32_t at = region.begin; at < region.end; ++at) {
      const Instruction& instruction = function_.body[at];
      if (instruction.opcode == Opcode::Label) copied_labels[instruction.operands[0].index] = function_.add_label();
    }
    for (uint32_t at = region.begin; at < region.end; ++at) {
      Instruction instruction = function_.body[at];
      code_.attribute_to(instruction);
      if (!steps_[at].checks.empty()) {
        emitter_.run_carefully(instruction, steps_[at].checks);
        continue;
      }
      if (instruction.opcode == Opcode::Label || instruction.opcode == Opcode::Bra) {
        const auto copied = copied_labels.find(instruction.operands[0].index);
        if (copied != copied_labels.end()) instruction.operands[0].index = copied->second;
      }
      if (instruction.opcode == Opcode::Bra) instruction.mnemonic = "bra";
      const bool is_label = instruction.opcode == Opcode::Label;
      code_.append(std::move(instruction));
      if (is_label && region.has_loop) code_.append({.opcode = Opcode::Pragma, .mnemonic = "\"nounroll\""});
    }
    code_.emit("bra", {Operand::label(detour.rejoin)});
  }

  Function& function_;
  const std::vector<Step>& steps_;
  const std::vector<uint32_t> labels_;
  Builder code_;
  CheckEmitter emitter_;
};

// For each function, the selected kernels that may run it.
std::vector<std::vector<std::string>> find_callers(const Module& module, const CheckOptions& options) {
  std::vector<std::vector<std::string>> callers(module.functions.size());
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const Function& kernel = module.functions[index];
    if (!kernel.is_kernel || (options.selects && !options.selects(kernel.name))) continue;
    const Reached reached = reached_from(module, {index});
    for (uint32_t callee = 0; callee < callers.size(); ++callee) {
      const bool may_call = reached.functions[callee] || reached.calls_indirectly;
      if (callee == index || (may_call && !module.functions[callee].is_kernel)) callers[callee].push_back(kernel.name);
    }
  }
  return callers;
}

}  // namespace

Checks add_checks(Module& module, const CheckOptions& options) {
  Checks checks;
  Support support(module, options.unit);
  std::vector<std::vector<std::string>> callers = find_callers(module, options);
  for (uint32_t index = 0; index < callers.size(); ++index) {
    Function& function = module.functions[index];
    const bool is_exported = !function.is_kernel && function.linkage != Linkage::Internal;
    if (!function.is_defined || (callers[index].empty() && !is_exported)) continue;
    checks.functions.push_back({function.name, std::move(callers[index])});
    const std::vector<Step> steps = plan_checks(module, function, options, support, checks);
    const std::vector<Region> regions = find_regions(Flow(module, function), steps);
    if (!regions.empty())
      FunctionRewriter(module, function, support, steps, checks.functions.back().limits).run(regions);
  }
  checks.uses_heap = options.bounds && support.watch_heap();
  checks.binding = support.finish();
  return checks;
}

}  // namespace cuvet::ptx
