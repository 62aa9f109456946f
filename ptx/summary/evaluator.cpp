#include "ptx/summary/evaluator.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>

namespace cuvet::ptx {
namespace {

Estimate data(uint8_t bits) { return {Interval::any(bits), kData, std::numeric_limits<double>::max()}; }

Estimate unknown(const Box& box, int which, uint8_t bits) {
  const auto [low, high] = box[which];
  return {Interval::of(low, high, bits), low == high ? kNoUnknown : which, static_cast<double>(high - low)};
}

// By how much an operation widens the range of one operand, given the other.
double scale(const Expression& node, const Interval& other, bool is_first) {
  const auto size = static_cast<double>(std::max({other.high, -other.low, Wide{1}}));
  if (node.op == Op::Mul) return size;
  if (!is_first) return 1;
  if (node.op == Op::MulHigh) return size / static_cast<double>(Wide{1} << node.bits);
  return node.op == Op::Div   ? 1 / size
         : node.op == Op::Shr ? 1 / static_cast<double>(Wide{1} << std::clamp<Wide>(other.low, 0, 64))
                              : 1;
}

}  // namespace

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

Evaluator::Evaluator(const Expressions& e, const std::vector<ExpressionId>& roots, const std::vector<uint32_t>& loops,
                     const LaunchShape& launch)
    : loops_(loops), launch_(launch), ids_(closure(e, roots)), values_(ids_.size()) {
  for (const ExpressionId id : ids_) {
    Expression node = e[id];
    for (ExpressionId* operand : {&node.a, &node.b, &node.c}) *operand = *operand == kNone ? 0 : position(*operand);
    nodes_.push_back(node);
  }
}

void Evaluator::run(const Box& box) {
  for (size_t i = 0; i < nodes_.size(); ++i)
    values_[i] = nodes_[i].op >= Op::Pointer ? operation(nodes_[i]) : leaf(nodes_[i], box);
}

uint32_t Evaluator::position(ExpressionId id) const {
  return std::lower_bound(ids_.begin(), ids_.end(), id) - ids_.begin();
}

Estimate Evaluator::argument(const Expression& node) const {
  int64_t value = 0;
  const size_t size = node.bits / 8;
  if (node.value < 0 || node.value + size > launch_.arguments.size()) return data(node.bits);
  std::memcpy(&value, launch_.arguments.data() + node.value, size);
  return {Interval::of(value, node.bits)};
}

Estimate Evaluator::special(const Expression& node, const Box& box) const {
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

Estimate Evaluator::leaf(const Expression& node, const Box& box) const {
  if (node.op == Op::Constant) return {Interval::of(node.value, node.bits)};
  if (node.op == Op::Argument) return argument(node);
  if (node.op == Op::Special) return special(node, box);
  const auto loop = std::find(loops_.begin(), loops_.end(), node.value);
  if ((node.op != Op::Iteration && node.op != Op::Earlier) || loop == loops_.end()) return data(node.bits);
  const int which = kPositions + static_cast<int>(loop - loops_.begin());
  if (node.op == Op::Iteration) return unknown(box, which, node.bits);
  // Halving shortens only the top of this range, so it takes the blame last.
  return {Interval::of(0, std::max<int64_t>(box[which].high - 1, 0), node.bits), unknown(box, which, node.bits).widest};
}

Estimate Evaluator::operation(const Expression& node) const {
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

}  // namespace cuvet::ptx
