#include "ptx/summary/loops.h"

namespace cuvet::ptx {
namespace {

// Shared operands make a walk with no memory exponential, so each gives up after this many visits.
constexpr int kMaxVisits = 2000;
constexpr int kMaxExpansionDepth = 12;

class LoopCloser {
 public:
  LoopCloser(Expressions& expressions, uint32_t loop)
      : e_(expressions), loop_(loop), iteration_(e_.leaf(Op::Iteration, loop, 64)) {}

  void solve(ExpressionId variable) {
    const Expression node = e_[variable];
    visits_ = 0;
    const ExpressionId step = step_of(e_.carried[node.value].next, variable);
    // With no fixed step, only the first iteration is known.
    const ExpressionId formula =
        step == kNone ? e_.select(is_first(), node.a, e_.unknown(node.bits))
                      : e_.binary(Op::Add, node.a, e_.binary(Op::Mul, e_.resize(iteration_, node.bits), step));
    e_.carried[node.value].formula = formula;
  }

  void bound(ExpressionId repeats) {
    visits_ = 0;
    repeats = with_order(e_.rewrite(repeats, [&](ExpressionId id) { return in_terms_of_iteration(id); }), true);
    const auto at = [&](ExpressionId when) {
      return e_.rewrite(repeats, [&](ExpressionId id) { return id == iteration_ ? when : is_fixed(id) ? id : kNone; });
    };
    // The first proves that no iteration ended the loop. The second adds nothing to that, but it can prove that one
    // did.
    const ExpressionId always = at(e_.leaf(Op::Earlier, loop_, 64));
    const ExpressionId last_time = at(e_.with_constant(Op::Sub, iteration_, 1));
    e_.loops[loop_].repeats = repeats;
    e_.loops[loop_].continues = e_.either(is_first(), e_.both(last_time, always));
  }

 private:
  bool is_fixed(ExpressionId id) const { return e_[id].latest_loop < static_cast<int32_t>(loop_); }
  ExpressionId is_first() { return e_.with_constant(Op::Equal, iteration_, 0); }

  // What `next` adds to `variable`, if that is the same in every iteration.
  ExpressionId step_of(ExpressionId next, ExpressionId variable) {
    if (next == kNone || ++visits_ > kMaxVisits) return kNone;
    const Expression node = e_[next];
    if (next == variable) return e_.constant(0, node.bits);
    if (node.op == Op::Pointer) return step_of(node.a, variable);
    if (node.op == Op::Select) {
      const ExpressionId step = step_of(node.b, variable);
      return step == step_of(node.c, variable) ? step : kNone;
    }
    if (node.op != Op::Add && node.op != Op::Sub) return kNone;
    const bool varies_on_right = node.op == Op::Add && is_fixed(node.a);
    const ExpressionId addend = varies_on_right ? node.a : node.b;
    const ExpressionId step = is_fixed(addend) ? step_of(varies_on_right ? node.b : node.a, variable) : kNone;
    return step == kNone ? kNone : e_.binary(node.op, step, addend);
  }

  ExpressionId in_terms_of_iteration(ExpressionId id) {
    const Expression node = e_[id];
    if (is_fixed(id)) return id;
    if (node.op != Op::Carried && node.op != Op::Continues && node.op != Op::Iteration) return kNone;
    // Where an inner loop ended is not known for earlier iterations.
    if (node.latest_loop != static_cast<int32_t>(loop_)) return e_.unknown(node.bits);
    return node.op == Op::Carried ? e_.carried[node.value].formula : node.op == Op::Continues ? e_.truth(true) : id;
  }

  // By how much a value grows in each iteration, as a constant.
  ExpressionId slope(ExpressionId id) {
    const Expression node = e_[id];
    if (is_fixed(id) || id == iteration_) return e_.constant(id == iteration_, 64);
    if (++visits_ > kMaxVisits) return e_.unknown(64);
    if (node.op == Op::Resize || node.op == Op::Pointer) return slope(node.a);
    if (node.op == Op::Add || node.op == Op::Sub) return e_.binary(node.op, slope(node.a), slope(node.b));
    return node.op == Op::Mul && e_.constant_value(node.b)
               ? e_.binary(Op::Mul, slope(node.a), e_.resize(node.b, 64, true))
               : e_.unknown(64);
  }

  // `i != n` holds again once i has passed n, so it cannot show that a loop is over. `i < n` can.
  ExpressionId with_order(ExpressionId id, bool must_hold) {
    const Expression node = e_[id];
    if (is_fixed(id) || node.bits != 1 || ++visits_ > kMaxVisits) return id;
    if (node.op == Op::And || node.op == Op::Or)
      return e_.binary(node.op, with_order(node.a, must_hold), with_order(node.b, must_hold));
    if (node.op == Op::Xor && e_.constant_value(node.b)) return e_.negation(with_order(node.a, !must_hold));
    if (node.op != Op::Equal || must_hold) return id;
    const ExpressionId distance = e_.binary(Op::Sub, node.a, node.b);
    const int64_t growth = e_.constant_value(slope(distance)).value_or(0);
    if (growth == 0) return id;
    const ExpressionId zero = e_.constant(0, e_[distance].bits);
    return e_.negation(growth > 0 ? e_.binary(Op::Less, distance, zero, true)
                                  : e_.binary(Op::Less, zero, distance, true));
  }

  Expressions& e_;
  uint32_t loop_;
  ExpressionId iteration_;
  int visits_ = 0;
};

ExpressionId expand(Expressions& e, ExpressionId root, int depth,
                    std::unordered_map<ExpressionId, ExpressionId>& expanded) {
  return e.rewrite(root, [&](ExpressionId id) {
    const Expression node = e[id];
    if (node.latest_loop < 0) return id;
    if (node.op != Op::Carried && node.op != Op::Continues) return kNone;
    if (const auto found = expanded.find(id); found != expanded.end()) return found->second;
    const ExpressionId formula = node.op == Op::Carried ? e.carried[node.value].formula : e.loops[node.value].continues;
    const bool is_known = formula != kNone && depth < kMaxExpansionDepth;
    return expanded[id] =
               is_known ? expand(e, formula, depth + 1, expanded) : e.leaf(Op::Unknown, -int64_t{id}, node.bits);
  });
}

}  // namespace

void close_loop(Expressions& expressions, uint32_t loop, std::span<const ExpressionId> carried, ExpressionId repeats) {
  LoopCloser closer(expressions, loop);
  for (const ExpressionId variable : carried) closer.solve(variable);
  closer.bound(repeats);
}

ExpressionId expand_loops(Expressions& expressions, ExpressionId root) {
  std::unordered_map<ExpressionId, ExpressionId> expanded;
  return expand(expressions, root, 0, expanded);
}

ExpressionId is_last_iteration(Expressions& expressions, uint32_t loop) {
  const LoopFacts facts = expressions.loops[loop];
  const ExpressionId ends = expressions.both(facts.continues, expressions.negation(facts.repeats));
  return expressions.either(expressions.negation(facts.entered), ends);
}

}  // namespace cuvet::ptx
