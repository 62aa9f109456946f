#include "ptx/rewrite/regions.h"

#include <algorithm>

#include "ptx/rewrite/value_tests.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

// Registers that a region overwrites are kept for its careful copy. This many 32-bit words may be.
constexpr uint32_t kMaxSavedWords = 12;
// A branch over this many instructions is one that ptxas may turn into predicates.
constexpr uint32_t kShortBranch = 32;
constexpr uint32_t kMaxLength = 2048;

// Whether running it twice, or by some lanes of a warp alone, does no harm.
bool is_pure(const Instruction& instruction) {
  using enum Opcode;
  static constexpr std::array kPure = {Abs,  Add,  And,   Bfe,  Bfi,   Bfind, Bmsk, Brev,  Clz,  Cnot,     Copysign,
                                       Cos,  Cvt,  Cvta,  Div,  Dp2a,  Dp4a,  Ex2,  Fma,   Fns,  Isspacep, Lg2,
                                       Lop3, Mad,  Mad24, Max,  Min,   Mov,   Mul,  Mul24, Neg,  Not,      Or,
                                       Popc, Prmt, Rcp,   Rem,  Rsqrt, Sad,   Selp, Set,   Setp, Shf,      Shl,
                                       Shr,  Sin,  Slct,  Sqrt, Sub,   Szext, Tanh, Testp, Xor,  Label,    Pragma};
  return std::find(kPure.begin(), kPure.end(), instruction.opcode) != kPure.end() && !instruction.has("cc");
}

class RegionFinder {
 public:
  RegionFinder(const Flow& flow, const std::vector<Step>& steps)
      : flow_(flow),
        body_(flow.function.body),
        steps_(steps),
        labels_(flow.function.label_positions()),
        sources_(labels_.size()) {
    for (uint32_t at = 0; at < body_.size(); ++at) {
      if (body_[at].opcode != Opcode::Bra) continue;
      Sources& sources = sources_.at(body_[at].operands.at(0).index);
      sources = {std::min(sources.first, at), at};
    }
    for (const TargetList& list : flow.function.target_lists) {
      for (const Operand& target : list.targets) {
        if (target.is(Kind::Label)) sources_[target.index] = {0, kNone};
      }
    }
  }

  std::vector<Region> run() {
    std::vector<Region> regions;
    for (uint32_t at = 0, free_from = 0; at < body_.size(); ++at) {
      if (steps_[at].checks.empty()) continue;
      for (const uint32_t begin : starts_for(at, free_from)) {
        Region region = grow(begin);
        if (region.end <= at) continue;
        free_from = region.end;
        regions.push_back(std::move(region));
        break;
      }
      if (free_from <= at) throw Error("cannot check " + body_[at].mnemonic);
      at = free_from - 1;
    }
    return regions;
  }

 private:
  struct Sources {
    uint32_t first = kNone, last = 0;  // the branches to a label
  };

  const Sources* sources_of(uint32_t at) const {
    if (body_[at].opcode != Opcode::Label) return nullptr;
    const Sources& sources = sources_[body_[at].operands[0].index];
    return sources.first == kNone ? nullptr : &sources;
  }
  uint32_t target_of(uint32_t at) const { return labels_[body_[at].operands[0].index]; }
  bool ends_block(uint32_t at) const { return body_[at].opcode == Opcode::Bra || sources_of(at) != nullptr; }

  bool is_access(uint32_t at) const {
    const Instruction& instruction = body_[at];
    if (instruction.opcode != Opcode::Ld || instruction.space() != Space::Param) {
      return steps_[at].writes != 0 || instruction.opcode == Opcode::Ld || instruction.opcode == Opcode::Ldu;
    }
    // A call's results cannot be read twice.
    const Operand& base = instruction.operands.at(1).elements.at(0);
    const std::vector<uint32_t>& inputs = flow_.function.parameters;
    return !base.is(Kind::Local) || std::find(inputs.begin(), inputs.end(), base.index) != inputs.end();
  }

  // The head of the loop around `at`, a short branch over it, and `at` itself.
  std::vector<uint32_t> starts_for(uint32_t at, uint32_t free_from) const {
    std::vector<uint32_t> starts;
    const Cfg::Block& block = flow_.cfg.blocks()[flow_.cfg.block_of(at)];
    if (block.loop != kNone) {
      uint32_t head = flow_.cfg.blocks()[flow_.cfg.loops()[block.loop].header].begin;
      if (head >= free_from && head < at) starts.push_back(head);
    }
    const uint32_t before = block.begin - 1;
    if (block.begin > free_from && body_[before].opcode == Opcode::Bra && body_[before].guard &&
        target_of(before) > at && target_of(before) - before <= kShortBranch) {
      starts.push_back(before);
    }
    starts.push_back(at);
    return starts;
  }

  // Where running again from `begin` stops being possible or cheap. The instruction there may still have its checks in
  // the region, if it runs after the decision.
  uint32_t replayable_until(uint32_t begin) const {
    uint8_t reads = 0;
    uint8_t writes = 0;
    bool in_loop = false;
    std::set<uint32_t> seen;
    std::set<uint32_t> inputs;
    uint32_t saved_words = 0;
    uint32_t at = begin;
    for (; at < body_.size() && at - begin < kMaxLength; ++at) {
      const Instruction& instruction = body_[at];
      if (const Sources* sources = sources_of(at)) {
        if (sources->first < begin || sources->last == kNone) break;
        in_loop |= sources->last > at;
      }
      if (is_access(at) ? is_synchronizing(instruction) : !is_pure(instruction) && instruction.opcode != Opcode::Bra)
        break;
      reads |= steps_[at].reads;
      writes |= steps_[at].writes;
      if (reads & (in_loop ? writes : steps_[at].writes)) break;
      for_each_read(instruction, [&](uint32_t reg) {
        if (seen.insert(reg).second) inputs.insert(reg);
      });
      for_each_written(instruction, [&](uint32_t reg) {
        seen.insert(reg);
        if (inputs.erase(reg) != 0) saved_words += size_of(flow_.function.registers[reg].type) > 4 ? 2 : 1;
      });
      if (saved_words > kMaxSavedWords) break;
    }
    // A loop is inside with all of its body, or not at all.
    for (uint32_t label = at; label-- > begin;) {
      const Sources* sources = sources_of(label);
      if (sources != nullptr && sources->last >= at) at = label;
    }
    return at;
  }

  // The first place after `last_test` that is outside loops and short branches.
  uint32_t settled_after(uint32_t begin, uint32_t last_test, uint32_t limit) const {
    uint32_t end = last_test + 1;
    for (uint32_t at = begin; at < end; ++at) {
      if (const Sources* sources = sources_of(at)) end = std::max(end, sources->last + 1);
      if (body_[at].opcode == Opcode::Bra && at < last_test && target_of(at) < limit &&
          target_of(at) <= last_test + kShortBranch) {
        end = std::max(end, target_of(at) + 1);
      }
    }
    return end;
  }

  // A loop whose tests can all come before it is never run twice, so it may overwrite what it likes.
  std::optional<Region> decide_before_loop(uint32_t begin) const {
    const Sources* sources = sources_of(begin);
    if (sources == nullptr || sources->first != sources->last || sources->last < begin) return std::nullopt;
    GroupScan scan(body_, steps_);
    for (uint32_t at = begin; at < sources->last; ++at) {
      if (!is_pure(body_[at]) && !is_access(at)) return std::nullopt;
      scan.add(at);
      scan.pass(at, ends_block(at));
    }
    Region region{scan.take(sources->last), begin, sources->last + 1, begin};
    region.has_loop = true;
    hoist(region);
    const bool is_whole =
        std::all_of(region.groups.begin(), region.groups.end(), [](const Group& group) { return group.is_hoisted; });
    return region.counted_loop && is_whole && region.value_tests.empty() ? std::optional(std::move(region))
                                                                         : std::nullopt;
  }

  Region grow(uint32_t begin) const {
    if (std::optional<Region> loop = decide_before_loop(begin)) return std::move(*loop);
    const uint32_t limit = replayable_until(begin);
    GroupScan scan(body_, steps_);
    for (uint32_t at = begin; at < limit; ++at) {
      scan.add(at);
      scan.pass(at, ends_block(at));
    }
    // A load that only ran out of registers starts the next region.
    const bool takes_next = limit < body_.size() && !steps_[limit].checks.empty() &&
                            (limit == begin || steps_[limit].writes != 0 || is_synchronizing(body_[limit]));
    if (takes_next) scan.add(limit);
    const uint32_t last = scan.last_test();
    if (last == kNone) return {};

    const uint32_t tested_end = last == limit ? limit + 1 : settled_after(begin, last, limit);
    // An atomic's memory is compared with the pattern before it runs, and a load's value after.
    const bool decides_first = tested_end == last + 1 && (!scan.tests_value(last) || last == limit);
    const uint32_t end =
        tested_end == last + 1 ? covered_until(scan, last, takes_next ? limit + 1 : limit, limit) : tested_end;
    Region region{scan.take(end), begin, end, decides_first ? last : tested_end};
    if (region.decision == last && region.value_tests.empty()) decide_early(region);
    find_saved(region);
    find_dependences(region);
    hoist(region);
    merge_float_tests(flow_.function, steps_, region);
    return region;
  }

  // How far the tests made cover what follows the last of them in its block.
  uint32_t covered_until(GroupScan& scan, uint32_t last_test, uint32_t first_unadded, uint32_t first_unpassed) const {
    uint32_t end = last_test + 1;
    for (uint32_t at = last_test; at < body_.size() && at - last_test < kMaxLength; ++at) {
      if (ends_block(at) || (!is_access(at) && !is_pure(body_[at])) || (at >= first_unadded && !scan.join(at))) break;
      if (!steps_[at].checks.empty()) end = at + 1;
      if (at >= first_unpassed) scan.pass(at, false);
    }
    return end;
  }

  // With no value to wait for, the branch can follow the last address test at once.
  static void decide_early(Region& region) {
    region.decision = 0;
    for (const Group& group : region.groups) region.decision = std::max(region.decision, group.place);
  }

  void find_saved(Region& region) const {
    std::set<uint32_t> seen;
    std::set<uint32_t> overwritten;  // before any read, on every path
    std::set<uint32_t> saved;
    bool has_branched = false;
    for (uint32_t at = region.begin; at < region.decision; ++at) {
      has_branched |= body_[at].opcode == Opcode::Bra;
      for_each_read(body_[at], [&](uint32_t reg) { seen.insert(reg); });
      for_each_written(body_[at], [&](uint32_t reg) {
        if (seen.insert(reg).second && !has_branched && !body_[at].guard) overwritten.insert(reg);
        if (!flow_.is_stable(reg) && !overwritten.contains(reg)) saved.insert(reg);
      });
    }
    region.saved.assign(saved.begin(), saved.end());
  }

  void find_dependences(Region& region) const {
    for (uint32_t at = region.begin; at < region.decision; ++at) {
      region.has_loop |= sources_of(at) != nullptr && sources_of(at)->last > at;
    }
    std::set<uint32_t> loaded;
    const auto depends = [&](const Instruction& instruction) {
      bool found = false;
      for_each_read(instruction, [&](uint32_t reg) { found |= loaded.contains(reg); });
      return found;
    };
    for (size_t known = SIZE_MAX; known != loaded.size();) {
      known = loaded.size();
      for (uint32_t at = region.begin; at < region.decision; ++at) {
        if (!steps_[at].may_fault && steps_[at].reads == 0 && !depends(body_[at])) continue;
        region.loop_may_run_away |= body_[at].opcode == Opcode::Bra;
        for_each_written(body_[at], [&](uint32_t reg) { loaded.insert(reg); });
      }
    }
    for (Group& group : region.groups) {
      const Operand& address = body_[group.leader].operands[group.check->access.operand];
      for_each_register(address, [&](uint32_t reg) { group.is_late |= loaded.contains(reg); });
    }
  }

  void hoist(Region& region) const {
    const Sources* sources = sources_of(region.begin);
    if (sources == nullptr || sources->first != region.end - 1) return;
    for (uint32_t at = region.begin + 1; at < region.end - 1; ++at) {
      // A short loop that the compiler marks is mostly the remainder of one that it unrolled, with too few turns to
      // gain.
      if (ends_block(at) || (body_[at].opcode == Opcode::Pragma && region.end - region.begin < kShortBranch)) return;
    }
    std::optional<CountedLoop> loop =
        CountedLoop::find(std::span(body_).subspan(region.begin, region.end - region.begin));
    if (!loop) return;
    bool any = false;
    for (Group& group : region.groups) {
      const Instruction& leader = body_[group.leader];
      const uint32_t at = group.leader - region.begin;
      const Extent& extent = group.check->extent;
      // Of the turns between, only the distances from the origin are known to be aligned.
      group.is_hoisted = !leader.guard && group.check->alignment != Check::Alignment::OfAddress &&
                         loop->moves_evenly(at, leader.operands[group.check->access.operand].elements[0]) &&
                         !loop->writes(extent.origin);
      any |= group.is_hoisted;
    }
    if (any) region.counted_loop = std::move(loop);
  }

  const Flow& flow_;
  const std::vector<Instruction>& body_;
  const std::vector<Step>& steps_;
  const std::vector<uint32_t> labels_;
  std::vector<Sources> sources_;  // by label
};

}  // namespace

std::vector<Region> find_regions(const Flow& flow, const std::vector<Step>& steps) {
  return RegionFinder(flow, steps).run();
}

}  // namespace cuvet::ptx
