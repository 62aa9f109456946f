#include "ptx/summary/pointers.h"

#include <algorithm>
#include <numeric>

namespace cuvet::ptx {
namespace {

// Shared operands make a walk with no memory exponential, so it gives up after this many visits.
constexpr int kMaxVisits = 1000;
constexpr Displacement kAnywhere = {0, 1};

uint64_t magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

// What every value of that form is a multiple of.
uint64_t factor(Displacement form) { return std::gcd(magnitude(form.offset), form.stride); }

Displacement sum(Displacement a, Displacement b, Op op = Op::Add) {
  const auto offset = static_cast<uint64_t>(a.offset);
  return {static_cast<int64_t>(op == Op::Sub ? offset - b.offset : offset + b.offset), std::gcd(a.stride, b.stride)};
}

Displacement product(Displacement a, Displacement b) {
  if (b.stride != 0) return {0, factor(a) * factor(b)};
  return {static_cast<int64_t>(static_cast<uint64_t>(a.offset) * b.offset), a.stride * magnitude(b.offset)};
}

Displacement either(Displacement a, Displacement b) {
  return {std::min(a.offset, b.offset), factor(sum(a, b, Op::Sub))};
}

class Tracer {
 public:
  explicit Tracer(Expressions& expressions) : e_(expressions) {}

  std::vector<PointerCase> cases(ExpressionId id) {
    const Expression node = e_[id];
    if (node.op == Op::Constant && node.value == 0) return {};
    if (++visits_ > kMaxVisits || node.pointerhood == Pointerhood::No) return itself(id);
    switch (node.op) {
      case Op::Pointer:
      case Op::Resize:
      case Op::And:
        return cases(node.a);
      case Op::Add:
      case Op::Or:
      case Op::Sub:
        return moved(node);
      case Op::Min:
      case Op::Max: {
        const ExpressionId is_less = e_.binary(Op::Less, node.a, node.b, node.is_signed);
        return node.op == Op::Min ? chosen(is_less, node.a, node.b) : chosen(is_less, node.b, node.a);
      }
      case Op::Select:
        return chosen(node.a, node.b, node.c);
      case Op::Carried:
        return carried(id);
      default:
        return itself(id);
    }
  }

 private:
  std::vector<PointerCase> itself(ExpressionId id) { return {{id, e_.truth(true)}}; }

  Displacement form(ExpressionId id) {
    const Expression node = e_[id];
    if (++form_visits_ > kMaxVisits) return kAnywhere;
    switch (node.op) {
      case Op::Constant:
        return {node.value, 0};
      case Op::Resize:
        return form(node.a);
      case Op::Add:
      case Op::Sub:
        return sum(form(node.a), form(node.b), node.op);
      case Op::Mul:
        return product(form(node.a), form(node.b));
      case Op::Select:
        return either(form(node.b), form(node.c));
      case Op::And: {
        const auto mask = static_cast<uint64_t>(e_.constant_value(node.b).value_or(1));
        return {0, mask & -mask};
      }
      case Op::Or: {
        // The compiler's way to add to a number whose low bits are clear.
        const Displacement a = form(node.a);
        const Displacement b = form(node.b);
        return b.stride == 0 && magnitude(b.offset) < (factor(a) & -factor(a)) ? sum(a, b) : kAnywhere;
      }
      case Op::Carried:
        return e_.carried[node.value].formula == kNone ? kAnywhere : form(e_.carried[node.value].formula);
      default:
        return kAnywhere;
    }
  }

  // Where either operand could be the pointer it is the first, as the compiler writes it.
  std::vector<PointerCase> moved(const Expression& node) {
    const bool is_second = node.op == Op::Add && e_[node.b].pointerhood > e_[node.a].pointerhood;
    std::vector<PointerCase> found = cases(is_second ? node.b : node.a);
    form_visits_ = 0;
    const Displacement distance = form(is_second ? node.a : node.b);
    for (PointerCase& each : found) each.place = sum(each.place, distance, node.op);
    return found;
  }

  void add(std::vector<PointerCase>& found, PointerCase another, ExpressionId condition) {
    another.condition = e_.both(condition, another.condition);
    const auto same =
        std::find_if(found.begin(), found.end(), [&](const PointerCase& each) { return each.root == another.root; });
    if (same == found.end()) return found.push_back(another);
    same->place = either(same->place, another.place);
    same->condition = same->condition == e_.negation(another.condition) ? e_.truth(true)
                                                                        : e_.either(same->condition, another.condition);
  }

  std::vector<PointerCase> chosen(ExpressionId condition, ExpressionId if_true, ExpressionId if_false) {
    std::vector<PointerCase> found;
    for (const PointerCase& each : cases(if_true)) add(found, each, condition);
    for (const PointerCase& each : cases(if_false)) add(found, each, e_.negation(condition));
    return found;
  }

  std::vector<PointerCase> carried(ExpressionId id) {
    if (std::find(open_.begin(), open_.end(), id) != open_.end()) return itself(id);
    const CarriedFacts facts = e_.carried[e_[id].value];
    const std::vector<PointerCase> first = cases(e_[id].a);
    open_.push_back(id);
    std::vector<PointerCase> later = facts.next == kNone ? itself(id) : cases(facts.next);
    open_.pop_back();
    uint64_t stride = 0;
    std::erase_if(later, [&](const PointerCase& each) {
      if (each.root == id) stride = std::gcd(stride, factor(each.place));
      return each.root == id;
    });
    std::vector<PointerCase> found;
    const ExpressionId is_first = e_.with_constant(Op::Equal, e_.leaf(Op::Iteration, facts.loop, 64), 0);
    for (const PointerCase& each : first) add(found, each, later.empty() ? e_.truth(true) : is_first);
    for (const PointerCase& each : later) add(found, each, e_.both(e_.negation(is_first), e_.unknown(1)));
    for (PointerCase& each : found) each.place.stride = std::gcd(each.place.stride, stride);
    return found;
  }

  Expressions& e_;
  std::vector<ExpressionId> open_;  // the Carried whose next values are being traced
  int visits_ = 0;
  int form_visits_ = 0;
};

}  // namespace

std::vector<PointerCase> pointer_cases(Expressions& expressions, ExpressionId address) {
  return Tracer(expressions).cases(address);
}

}  // namespace cuvet::ptx
