// Finds the threads and iterations that reach furthest, by halving ranges of them and dropping those that cannot.
#include <algorithm>
#include <set>

#include "ptx/summary/evaluator.h"
#include "ptx/summary/loops.h"
#include "ptx/summary/summary.h"

namespace cuvet::ptx {
namespace {

// Each search stops after evaluating this many expressions, which takes a few milliseconds.
constexpr size_t kSearchBudget = 200'000;
constexpr Wide kMaxIterations = Wide{1} << 40;
// Stands for the address of a pointer that is not among the arguments.
constexpr int64_t kSomeAddress = 1 << 24;

AccessFormula formulate(Expressions& e, const TracedAccess& access) {
  const ExpressionId base = e[access.pointer].op == Op::Argument ? access.pointer : e.constant(kSomeAddress, 64);
  const ExpressionId address =
      e.rewrite(expand_loops(e, access.address), [&](ExpressionId id) { return id == access.pointer ? base : kNone; });
  AccessFormula formula{e.resize(e.binary(Op::Sub, address, base), 64, true), expand_loops(e, access.condition)};
  std::set<uint32_t> loops;
  for (uint32_t loop = access.loop; loop != kNone; loop = e.loops[loop].parent) loops.insert(loop);
  for (size_t before = SIZE_MAX; before != loops.size();) {
    before = loops.size();
    for (const ExpressionId id : closure(e, {formula.offset, formula.condition})) {
      if (e[id].op != Op::Iteration || !loops.insert(e[id].value).second) continue;
      formula.condition = e.both(formula.condition, expand_loops(e, is_last_iteration(e, e[id].value)));
    }
  }
  formula.loops.assign(loops.begin(), loops.end());
  for (const uint32_t loop : loops) formula.repeats.push_back(expand_loops(e, e.loops[loop].repeats));
  return formula;
}

class Search {
 public:
  Search(const Expressions& e, const AccessFormula& formula, const LaunchShape& launch)
      : e_(e), formula_(formula), launch_(launch) {
    for (const uint32_t size : launch.block) box_.push_back({0, size - int64_t{1}});
    for (const uint32_t size : launch.grid) box_.push_back({0, size - int64_t{1}});
    box_.resize(kPositions + formula.loops.size());
    for (size_t i = 0; i < formula.loops.size(); ++i) limit_iterations(i);
  }

  Footprint run(uint32_t width) {
    Evaluator evaluator(e_, {formula_.offset, formula_.condition}, formula_.loops, launch_);
    const std::optional<int64_t> highest = furthest(evaluator, 1);
    if (!highest || *highest > INT64_MAX - width)
      return {.is_certain = is_certain_, .is_impossible = !is_certain_ && is_exhaustive_};
    return {true, false, furthest(evaluator, -1).value_or(*highest), *highest + width};
  }

 private:
  // Doubles a guess until no thread goes round that often. Starting from all 64-bit numbers, every sum would overflow.
  void limit_iterations(size_t index) {
    const ExpressionId repeats = formula_.repeats[index];
    Evaluator evaluator(e_, {repeats}, formula_.loops, launch_);
    Range& range = box_[kPositions + index];
    int64_t limit = 0;
    for (int64_t guess = 0; guess < kMaxIterations; guess = 2 * guess + 1) {
      range = {guess, guess};
      evaluator.run(box_);
      if (evaluator[repeats].range.is(0)) {
        range = {0, guess};
        return;
      }
      if (evaluator[repeats].widest != kData && guess < INT32_MAX) limit = guess;
    }
    range = {0, limit};
    is_exhaustive_ = false;
  }

  // The offset furthest in `direction`, 1 or -1, at which the condition surely holds.
  std::optional<int64_t> furthest(Evaluator& evaluator, int direction) {
    std::optional<Wide> best;
    std::vector<Box> pending = {box_};
    for (size_t spent = 0; !pending.empty() && spent < kSearchBudget; spent += evaluator.size()) {
      const Box box = std::move(pending.back());
      pending.pop_back();
      evaluator.run(box);
      const Estimate condition = evaluator[formula_.condition];
      const Estimate offset = evaluator[formula_.offset];
      const Wide hope = direction > 0 ? offset.range.high : -offset.range.low;
      if (condition.range.is(0) || (best && hope <= *best)) continue;
      is_certain_ |= condition.range.is(1);
      if (condition.range.is(1) && offset.range.is_point()) {
        best = hope;
        continue;
      }
      const int widest = offset.widest >= 0 ? offset.widest : condition.widest;
      if (widest < 0 || condition.widest == kData || (offset.widest == kData && is_certain_)) {
        is_exhaustive_ = false;
      } else {
        halve(box, widest, (direction > 0) != offset.falls, pending);
      }
    }
    is_exhaustive_ &= pending.empty();
    return best ? std::optional(static_cast<int64_t>(*best * direction)) : std::nullopt;
  }

  static void halve(const Box& box, int which, bool upper_first, std::vector<Box>& pending) {
    const auto [low, high] = box[which];
    const Range lower{low, low + (high - low) / 2};
    const Range upper{lower.high + 1, high};
    pending.emplace_back(box)[which] = upper_first ? lower : upper;
    pending.emplace_back(box)[which] = upper_first ? upper : lower;
  }

  const Expressions& e_;
  const AccessFormula& formula_;
  const LaunchShape& launch_;
  Box box_;
  bool is_certain_ = false;
  bool is_exhaustive_ = true;
};

}  // namespace

Footprint footprint(Summary& summary, size_t access, const LaunchShape& launch) {
  const auto has_zero = [](const std::array<uint32_t, 3>& sizes) {
    return std::find(sizes.begin(), sizes.end(), 0) != sizes.end();
  };
  if (has_zero(launch.grid) || has_zero(launch.block)) return {.is_impossible = true};
  TracedAccess& traced = summary.accesses.at(access);
  if (!traced.formula) traced.formula = formulate(summary.expressions, traced);
  return Search(summary.expressions, *traced.formula, launch).run(traced.width);
}

}  // namespace cuvet::ptx
