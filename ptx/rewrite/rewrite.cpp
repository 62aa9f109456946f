#include "ptx/rewrite/rewrite.h"

#include <algorithm>
#include <map>

#include "ptx/analysis/call_graph.h"
#include "ptx/rewrite/check_emitter.h"
#include "ptx/rewrite/fusion.h"
#include "ptx/rewrite/inliner.h"
#include "ptx/rewrite/narrow_stores.h"
#include "ptx/rewrite/well_formed.h"

namespace cuvet::ptx {
namespace {

bool may_fence(const Function& function) {
  return !function.is_kernel || std::any_of(function.body.begin(), function.body.end(), [](const Instruction& each) {
    return each.opcode == Opcode::Membar || each.opcode == Opcode::Fence || each.opcode == Opcode::Call;
  });
}

bool is_reduction(const Flow& flow, const Instruction& atomic) {
  return atomic.opcode == Opcode::Atom && atomic.operands[0].is(Operand::Kind::Register) &&
         flow.def_use.uses(atomic.operands[0].index).empty() && !atomic.has("cas") && !atomic.has("exch") &&
         !atomic.has("acquire") && !atomic.has("acq_rel");
}

// Writes a function's new body: its code with quick checks, and after that the careful copy of each region.
class FunctionRewriter {
 public:
  FunctionRewriter(const Module& module, Function& function, Support& support, const std::vector<Step>& steps,
                   std::vector<Limit>& limits)
      : function_(function),
        steps_(steps),
        labels_(function.label_positions()),
        has_fences_(may_fence(function)),
        code_(function),
        emitter_(module, function, support, code_, limits) {}

  void run(const Flow& flow, const std::vector<Region>& regions) {
    std::vector<Detour> detours;
    uint32_t next = 0;
    for (const Region& region : regions) {
      copy_decided(flow, next, region.begin);
      detours.push_back(emit_quick(flow, region));
      next = region.end;
    }
    copy_decided(flow, next, function_.body.size());
    code_.emit("ret", {});
    for (size_t i = 0; i < regions.size(); ++i) emit_careful(regions[i], detours[i]);
    function_.body = code_.take();
  }

 private:
  struct Detour {
    uint32_t careful = 0, rejoin = 0;  // labels
    std::vector<Operand> saved;
  };

  // The predicates of the region in hand. Each is cleared by the first test that fails.
  struct Doubts {
    Operand early;  // tests of addresses that depend on no load
    Operand late;   // of other addresses, and of values
    std::vector<Operand> by_group;
    bool any = false;
  };

  // Unless a fence follows, ptxas does not wait for an atomic whose result is unused. The slow path has fences.
  void copy_decided(const Flow& flow, uint32_t begin, uint32_t end) {
    for (uint32_t at = begin; at < end; ++at) {
      Instruction instruction = function_.body[at];
      if (!has_fences_ && is_reduction(flow, instruction)) {
        instruction.opcode = Opcode::Red;
        instruction.mnemonic.replace(0, instruction.name().size(), "red");
        instruction.operands.erase(instruction.operands.begin());
      }
      code_.append(std::move(instruction));
    }
  }

  Operand new_predicate() { return code_.compute(Type::Pred, "mov.pred", {Operand::integer(1)}); }

  Detour emit_quick(const Flow& flow, const Region& region) {
    code_.attribute_to(function_.body[region.begin]);
    Detour detour{function_.add_label(), function_.add_label()};
    for (const uint32_t reg : region.saved) {
      const Register original = function_.registers[reg];
      detour.saved.push_back(code_.fresh(original.type));
      function_.registers.back().lanes = original.lanes;
      code_.move(detour.saved.back(), Operand::reg(reg));
    }
    if (region.counted_loop) test_before_loop(region, *region.counted_loop, detour);

    Doubts doubts{new_predicate(), new_predicate(), std::vector<Operand>(region.groups.size()), region.has_loop};
    std::multimap<uint32_t, uint32_t> groups;
    for (uint32_t index = 0; index < region.groups.size(); ++index) {
      if (!region.groups[index].is_hoisted) groups.emplace(region.groups[index].place, index);
    }
    for (uint32_t at = region.begin; at <= region.decision; ++at) {
      for (auto [next, end] = groups.equal_range(at); next != end; ++next) test_group(region, next->second, doubts);
      if (region.value_tests.contains(at)) {
        code_.attribute_to(function_.body[at]);
        emitter_.load_and_test(function_.body[at], steps_[at].checks.back(), guard_for(region, doubts, at),
                               doubts.late);
        doubts.any = true;
      } else if (at < region.decision) {
        emit_in_doubt(region, detour, doubts, at);
      }
      if (at < region.decision) emitter_.pass(function_.body[at]);
      if (region.nan_tests.contains(at)) {
        const Operand& result = function_.body[at].operands[0];
        code_.emit("setp.num.and.f32", {doubts.late, result, result, doubts.late});
        doubts.any = true;
      }
    }
    code_.emit("bra", {Operand::label(detour.careful)}, unless(all_passed(doubts)));
    copy_decided(flow, region.decision, region.end);
    code_.place(detour.rejoin);
    emitter_.pass(Instruction::place_label(detour.rejoin));
    return detour;
  }

  void test_before_loop(const Region& region, const CountedLoop& loop, const Detour& detour) {
    const Operand valid = new_predicate();
    const auto ends = loop.emit_ends(function_, code_, valid);
    for (const Group& group : region.groups) {
      if (!group.is_hoisted) continue;
      Instruction leader = function_.body[group.leader];
      for (const CountedLoop::Turn* turn : {&ends.first, &ends.second}) {
        leader.operands = (*turn)[group.leader - region.begin];
        emitter_.test_addresses(leader, group, valid);
      }
    }
    code_.emit("bra", {Operand::label(detour.careful)}, unless(valid));
  }

  void test_group(const Region& region, uint32_t index, Doubts& doubts) {
    const Group& group = region.groups[index];
    code_.attribute_to(function_.body[group.leader]);
    const Operand& valid = doubts.by_group[index] = group.is_late ? new_predicate() : doubts.early;
    emitter_.test_addresses(function_.body[group.leader], group, valid);
    if (group.is_late) code_.emit("and.pred", {doubts.late, doubts.late, valid});
    doubts.any = true;
  }

  Operand all_passed(const Doubts& doubts) {
    return code_.compute(Type::Pred, "and.pred", {doubts.early, doubts.late});
  }

  // A load needs only a valid address. A store must also not get ahead of a failure.
  Operand guard_for(const Region& region, const Doubts& doubts, uint32_t at) {
    const auto group = region.group_of.find(at);
    const bool is_load = steps_[at].writes == 0 || at == region.decision;
    if (!is_load || group == region.group_of.end()) return all_passed(doubts);
    return region.groups[group->second].is_hoisted ? new_predicate() : doubts.by_group[group->second];
  }

  void emit_in_doubt(const Region& region, const Detour& detour, const Doubts& doubts, uint32_t at) {
    Instruction instruction = function_.body[at];
    code_.attribute_to(instruction);
    if (doubts.any && (steps_[at].may_fault || steps_[at].writes != 0)) {
      return emitter_.run_if(instruction, guard_for(region, doubts, at));
    }
    if (doubts.any && instruction.opcode == Opcode::Bra) {
      const uint32_t target = labels_[instruction.operands[0].index];
      const bool leaves = target < region.begin || target >= region.decision;
      if (leaves || (target < at && region.loop_may_run_away)) {
        code_.emit("bra", {Operand::label(detour.careful)}, unless(all_passed(doubts)));
      }
      // Held-back loads may make the lanes of a warp disagree.
      instruction.mnemonic = "bra";
    }
    code_.append(std::move(instruction));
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
  const bool has_fences_;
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

protocol::Bounds Limit::apply(int64_t pointer, int64_t begin, int64_t end) const {
  if (begin == end || pointer % alignment != 0) return {1, 0};
  if (scale == 0) return {begin - low, end - high};
  const auto steps_within = [&](int64_t bytes) { return bytes / scale - (bytes % scale < 0); };
  const int64_t first = std::max<int64_t>(-steps_within(pointer + low - begin), is_signed ? INT32_MIN : 0);
  const int64_t last = std::min<int64_t>(steps_within(end - high - pointer), is_signed ? INT32_MAX : UINT32_MAX);
  return {first, std::clamp<int64_t>(last + 1 - first, 0, UINT32_MAX)};
}

Checks add_checks(Module& module, const CheckOptions& options) {
  require_well_formed(module);
  if (module.is_debug()) inline_wrappers(module);
  Checks checks;
  checks.has_narrow_stores = has_narrow_stores(module);
  Support support(module, options.unit);
  const PassedArrays passed(module, options.is_linked);
  std::vector<std::vector<std::string>> callers = find_callers(module, options);
  for (uint32_t index = 0; index < callers.size(); ++index) {
    Function& function = module.functions[index];
    const bool is_exported = options.is_linked && !function.is_kernel && function.linkage != Linkage::Internal;
    if (!function.is_defined || (callers[index].empty() && !is_exported)) continue;
    checks.functions.push_back({function.name, std::move(callers[index])});
    if (!module.is_debug()) fuse_products(function);
    CheckOptions own = options;
    if (function.name.ends_with(kTwinSuffix)) own.tailoring.emplace();
    const std::vector<Step> steps = plan_checks(module, function, own, passed, support, checks);
    const Flow flow(module, function);
    const std::vector<Region> regions = find_regions(flow, steps);
    if (!regions.empty())
      FunctionRewriter(module, function, support, steps, checks.functions.back().limits).run(flow, regions);
  }
  checks.uses_heap = options.bounds && support.watch_heap();
  checks.binding = support.finish();
  return checks;
}

}  // namespace cuvet::ptx
