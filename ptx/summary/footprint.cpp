// Finds the threads and iterations that reach furthest, by halving ranges of them and dropping those that cannot.
#include <algorithm>
#include <cstring>
#include <limits>
#include <set>

#include "ptx/summary/loops.h"
#include "ptx/summary/summary.h"

namespace cuvet::ptx {
namespace {

// Each search stops after evaluating this many expressions, which takes a few milliseconds.
constexpr size_t kSearchBudget = 200'000;
constexpr Wide kMaxIterations = Wide{1} << 40;
// Stands for the address of a pointer that is not among the arguments.
constexpr int64_t kSomeAddress = 1 << 24;

// The unknowns are threadIdx, then blockIdx, then the loops' iterations.
constexpr int kPositions = 6;
constexpr int kNoUnknown = -1;
constexpr int kData = -2;

struct Range {
  int64_t low = 0;
  int64_t high = 0;
};
using Box = std::vector<Range>;

// With the unknown that most of its width comes from, which is the one to halve.
struct Estimate {
  Interval range;
  int widest = kNoUnknown;
  double width = 0;
  bool falls = false;  // as that unknown grows
};

// The expressions that `roots` are made of, operands first.
std::vector<ExpressionId> closure(const Expressions& e, std::vector<ExpressionId> pending) {
  std::set<ExpressionId> found;
  while (!pending.empty()) {
    const ExpressionId id = pending.back();
    pending.pop_back();
    if (id != kNone && found.insert(id).second && e[id].op >= Op::Pointer)
      pending.insert(pending.end(), {e[id].a, e[id].b, e[id].c});
  }
  return {found.begin(), found.end()};
}

// Evaluates a few expressions over a box of threads and iterations.
class Evaluator {
 public:
  Evaluator(const Expressions& e, const std::vector<ExpressionId>& roots, const std::vector<uint32_t>& loops,
            const LaunchShape& launch)
      : loops_(loops), launch_(launch), ids_(closure(e, roots)), values_(ids_.size()) {
    for (const ExpressionId id : ids_) {
      Expression node = e[id];
      for (ExpressionId* operand : {&node.a, &node.b, &node.c}) *operand = *operand == kNone ? 0 : position(*operand);
      nodes_.push_back(node);
    }
  }

  size_t size() const { return nodes_.size(); }
  const Estimate& operator[](ExpressionId root) const { return values_[position(root)]; }

  void run(const Box& box) {
    for (size_t i = 0; i < nodes_.size(); ++i)
      values_[i] = nodes_[i].op >= Op::Pointer ? operation(nodes_[i]) : leaf(nodes_[i], box);
  }

 private:
  uint32_t position(ExpressionId id) const { return std::lower_bound(ids_.begin(), ids_.end(), id) - ids_.begin(); }
  static Estimate data(uint8_t bits) { return {Interval::any(bits), kData, std::numeric_limits<double>::max()}; }

  static Estimate unknown(const Box& box, int which, uint8_t bits) {
    const auto [low, high] = box[which];
    return {Interval::of(low, high, bits), low == high ? kNoUnknown : which, static_cast<double>(high - low)};
  }

  Estimate argument(const Expression& node) const {
    int64_t value = 0;
    const size_t size = node.bits / 8;
    if (node.value < 0 || node.value + size > launch_.arguments.size()) return data(node.bits);
    std::memcpy(&value, launch_.arguments.data() + node.value, size);
    return {Interval::of(value, node.bits)};
  }

  Estimate special(const Expression& node, const Box& box) const {
    const int axis = static_cast<int>(node.value % 3);
    switch (static_cast<Special>(node.value - axis)) {
      case Special::TidX:
        return unknown(box, axis, node.bits);
      case Special::CtaidX:
        return unknown(box, 3 + axis, node.bits);
      case Special::NtidX:
        return {Interval::of(launch_.block[axis], node.bits)};
      case Special::NctaidX:
        return {Interval::of(launch_.grid[axis], node.bits)};
      default:
        if (static_cast<Special>(node.value) != Special::DynamicSmemSize) return data(node.bits);
        return {Interval::of(launch_.dynamic_shared, node.bits)};
    }
  }

  Estimate leaf(const Expression& node, const Box& box) const {
    if (node.op == Op::Constant) return {Interval::of(node.value, node.bits)};
    if (node.op == Op::Argument) return argument(node);
    if (node.op == Op::Special) return special(node, box);
    const auto loop = std::find(loops_.begin(), loops_.end(), node.value);
    if ((node.op != Op::Iteration && node.op != Op::Earlier) || loop == loops_.end()) return data(node.bits);
    const int which = kPositions + static_cast<int>(loop - loops_.begin());
    if (node.op == Op::Iteration) return unknown(box, which, node.bits);
    // Halving shortens only the top of this range, so it takes the blame last.
    return {Interval::of(0, std::max<int64_t>(box[which].high - 1, 0), node.bits),
            unknown(box, which, node.bits).widest};
  }

  static double scale(const Expression& node, const Interval& other, bool is_first) {
    const auto size = static_cast<double>(std::max({other.high, -other.low, Wide{1}}));
    if (node.op == Op::Mul) return size;
    if (!is_first) return 1;
    if (node.op == Op::MulHigh) return size / static_cast<double>(Wide{1} << node.bits);
    return node.op == Op::Div   ? 1 / size
           : node.op == Op::Shr ? 1 / static_cast<double>(Wide{1} << std::clamp<Wide>(other.low, 0, 64))
                                : 1;
  }

  Estimate operation(const Expression& node) const {
    const Estimate& a = values_[node.a];
    if (node.op == Op::Pointer) return a;
    const Estimate& b = node.op == Op::Resize ? a : values_[node.b];
    const Estimate& c = values_[node.c];
    if (node.op == Op::Select && a.range.is_point()) return a.range.low ? b : c;
    const Interval range = apply(node.op, node.bits, node.is_signed, a.range, b.range, c.range);
    if (range.is_point()) return {range};
    if (node.op == Op::Select) return {range, a.widest, std::max(a.width, static_cast<double>(range.high - range.low))};
    // `a || data` may yet come to hold by `a` alone.
    if (node.op == Op::Or && node.bits == 1 && (a.widest == kData) != (b.widest == kData))
      return a.widest == kData ? b : a;
    if (a.widest == kData || b.widest == kData) return {range, kData, std::numeric_limits<double>::max()};
    const bool multiplies = node.op == Op::Mul;
    const Estimate from_a{range, a.widest, a.width * scale(node, b.range, true),
                          a.falls != (multiplies && b.range.high < 0)};
    const Estimate from_b{range, b.widest, b.width * scale(node, a.range, false),
                          b.falls != (node.op == Op::Sub || (multiplies && a.range.high < 0))};
    return b.widest == kNoUnknown || (a.widest != kNoUnknown && from_a.width >= from_b.width) ? from_a : from_b;
  }

  const std::vector<uint32_t>& loops_;
  const LaunchShape& launch_;
  std::vector<ExpressionId> ids_;
  std::vector<Expression> nodes_;
  std::vector<Estimate> values_;
};

class Search {
 public:
  Search(Expressions& e, const TracedAccess& access, const LaunchShape& launch) : e_(e), launch_(launch) {
    const bool is_argument = e[access.pointer].op == Op::Argument;
    const ExpressionId base = is_argument ? access.pointer : e.constant(kSomeAddress, 64);
    const ExpressionId address = e.rewrite(expand_loops(e, access.address),
                                           [&](ExpressionId id) { return id == access.pointer ? base : kNone; });
    offset_ = e.resize(e.binary(Op::Sub, address, base), 64, true);
    condition_ = expand_loops(e, access.condition);
    find_loops(access.loop);
    for (const uint32_t size : launch.block) box_.push_back({0, size - int64_t{1}});
    for (const uint32_t size : launch.grid) box_.push_back({0, size - int64_t{1}});
    box_.resize(kPositions + loops_.size());
    for (size_t i = 0; i < loops_.size(); ++i) limit_iterations(i);
  }

  Footprint run(uint32_t width) {
    Evaluator evaluator(e_, {offset_, condition_}, loops_, launch_);
    const std::optional<int64_t> highest = furthest(evaluator, 1);
    if (!highest || *highest > INT64_MAX - width)
      return {.is_certain = is_certain_, .is_impossible = !is_certain_ && is_exhaustive_};
    return {true, false, furthest(evaluator, -1).value_or(*highest), *highest + width};
  }

 private:
  void find_loops(uint32_t innermost) {
    std::set<uint32_t> known;
    for (uint32_t loop = innermost; loop != kNone; loop = e_.loops[loop].parent) known.insert(loop);
    for (size_t before = SIZE_MAX; before != known.size();) {
      before = known.size();
      for (const ExpressionId id : closure(e_, {offset_, condition_})) {
        const Expression node = e_[id];
        if (node.op == Op::Iteration && known.insert(node.value).second)
          condition_ = e_.both(condition_, expand_loops(e_, is_last_iteration(e_, node.value)));
      }
    }
    loops_.assign(known.begin(), known.end());
  }

  // Doubles a guess until no thread goes round that often. Starting from all 64-bit numbers, every sum would overflow.
  void limit_iterations(size_t index) {
    const ExpressionId repeats = expand_loops(e_, e_.loops[loops_[index]].repeats);
    Evaluator evaluator(e_, {repeats}, loops_, launch_);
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
      const Estimate condition = evaluator[condition_];
      const Estimate offset = evaluator[offset_];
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

  Expressions& e_;
  const LaunchShape& launch_;
  ExpressionId offset_;
  ExpressionId condition_;
  std::vector<uint32_t> loops_;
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
  const TracedAccess& traced = summary.accesses.at(access);
  return Search(summary.expressions, traced, launch).run(traced.width);
}

}  // namespace cuvet::ptx
