#include "ptx/summary/expressions.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

// It bounds every recursion over an expression.
constexpr uint16_t kMaxDepth = 400;

bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Equal;
}

}  // namespace

size_t Expressions::Hash::operator()(const Expression& node) const {
  size_t hash = static_cast<size_t>(node.op) << 8 | node.bits;
  for (const uint64_t field : {static_cast<uint64_t>(node.value), uint64_t{node.a}, uint64_t{node.b}, uint64_t{node.c}})
    hash = hash * 1'000'003 + field;
  return hash;
}

Pointerhood Expressions::pointerhood_of(const Expression& node) const {
  const auto of = [&](ExpressionId id) { return nodes_[id].pointerhood; };
  switch (node.op) {
    case Op::Stack:
    case Op::Static:
    case Op::DynamicShared:
    case Op::Pointer:
      return Pointerhood::Surely;
    case Op::Argument:
    case Op::Load:
      return node.bits == 64 ? Pointerhood::Maybe : Pointerhood::No;
    case Op::Carried:
      return of(node.a);
    // Addresses in shared memory pass through 32 bits.
    case Op::Resize:
      return node.bits >= 32 && of(node.a) == Pointerhood::Surely ? of(node.a) : Pointerhood::No;
    case Op::Add:
    case Op::Min:
    case Op::Max:
      return std::max(of(node.a), of(node.b));
    case Op::Sub:
      if (of(node.b) == Pointerhood::Surely) return Pointerhood::No;
      return of(node.b) == Pointerhood::No ? of(node.a) : std::min(of(node.a), Pointerhood::Maybe);
    case Op::And:
      return constant_value(node.b).value_or(0) < 0 ? of(node.a) : Pointerhood::No;
    case Op::Or:
      return constant_value(node.b) ? of(node.a) : Pointerhood::No;
    case Op::Select:
      return std::max(of(node.b), of(node.c));
    default:
      return Pointerhood::No;
  }
}

ExpressionId Expressions::intern(Expression node) {
  node.depth = 0;
  node.uses = 0;
  node.latest_loop = node.op == Op::Iteration || node.op == Op::Earlier || node.op == Op::Continues ? node.value : -1;
  for (const ExpressionId operand : {node.a, node.b, node.c}) {
    if (operand == kNone) continue;
    node.depth = std::max<uint16_t>(node.depth, nodes_[operand].depth + 1);
    node.latest_loop = std::max(node.latest_loop, nodes_[operand].latest_loop);
  }
  if (node.op == Op::Carried) node.latest_loop = carried[node.value].loop;
  if (node.depth > kMaxDepth) return unknown(node.bits);
  node.pointerhood = pointerhood_of(node);
  const auto [entry, is_new] = ids_.try_emplace(node, nodes_.size());
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

std::optional<int64_t> Expressions::constant_value(ExpressionId id) const {
  return nodes_[id].op == Op::Constant ? std::optional(nodes_[id].value) : std::nullopt;
}

ExpressionId Expressions::constant(int64_t value, uint8_t bits) {
  return leaf(Op::Constant, static_cast<int64_t>(Interval::of(value, bits).low), bits);
}

ExpressionId Expressions::carry(uint32_t loop, ExpressionId initial) {
  carried.push_back({loop});
  return intern({Op::Carried, nodes_[initial].bits, false, static_cast<int64_t>(carried.size() - 1), initial});
}

ExpressionId Expressions::fold(const Expression& node) {
  const ExpressionId b = node.b == kNone ? node.a : node.b;
  if (!constant_value(node.a) || !constant_value(b)) return intern(node);
  const auto point = [&](ExpressionId id) { return Interval::of(nodes_[id].value, nodes_[id].bits); };
  const Interval result = apply(node.op, node.bits, node.is_signed, point(node.a), point(b), {});
  return result.is_point() ? constant(static_cast<int64_t>(result.low), node.bits) : unknown(node.bits);
}

ExpressionId Expressions::pointer(ExpressionId value) {
  if (nodes_[value].pointerhood == Pointerhood::Surely || constant_value(value)) return value;
  return intern({Op::Pointer, nodes_[value].bits, false, 0, value});
}

ExpressionId Expressions::resize(ExpressionId value, uint8_t bits, bool is_signed) {
  const Expression from = nodes_[value];
  if (from.bits == bits) return value;
  if (from.op == Op::Resize && nodes_[from.a].bits == bits && bits < from.bits) return from.a;
  if (from.op == Op::Argument && bits < from.bits && bits >= 8) return leaf(Op::Argument, from.value, bits);
  return fold({Op::Resize, bits, is_signed && bits > from.bits, 0, value});
}

// kNone where there is nothing simpler.
ExpressionId Expressions::simplify(Op op, ExpressionId a, int64_t b) {
  const Expression left = nodes_[a];
  const int64_t all_ones = left.bits == 1 ? 1 : -1;
  if (b == 0 && (op == Op::Add || op == Op::Or || op == Op::Xor || op == Op::Shr)) return a;
  if ((op == Op::Mul && b == 1) || (op == Op::And && b == all_ones)) return a;
  if ((b == 0 && (op == Op::Mul || op == Op::And)) || (op == Op::Or && b == all_ones)) return constant(b, left.bits);
  if (op == Op::Sub) return with_constant(Op::Add, a, static_cast<int64_t>(-static_cast<uint64_t>(b)));
  if (op == Op::Shl && b >= 0 && b < left.bits)
    return with_constant(Op::Mul, a, static_cast<int64_t>(uint64_t{1} << b));
  // The compiler adds to an aligned stack address in this way.
  const bool is_on_stack = left.op == Op::Stack || (left.op == Op::Add && nodes_[left.a].op == Op::Stack);
  if (op == Op::Or && b > 0 && is_on_stack) return with_constant(Op::Add, a, b);
  if ((op == Op::Add || op == Op::Xor) && left.op == op && constant_value(left.b))
    return binary(op, left.a, with_constant(op, left.b, b));
  return kNone;
}

ExpressionId Expressions::binary(Op op, ExpressionId a, ExpressionId b, bool is_signed) {
  const uint8_t bits = nodes_[a].bits;
  if (op != Op::Shl && op != Op::Shr) b = resize(b, bits);
  if (is_commutative(op) && constant_value(a)) std::swap(a, b);
  if (a == b && (op == Op::And || op == Op::Or)) return a;
  if (constant_value(b) && !constant_value(a)) {
    if (const ExpressionId simpler = simplify(op, a, nodes_[b].value); simpler != kNone) return simpler;
  }
  const bool compares = op == Op::Less || op == Op::Equal;
  const bool heeds_sign = !is_commutative(op) && op != Op::Sub && op != Op::Shl;
  return fold({op, compares ? uint8_t{1} : bits, is_signed && heeds_sign, 0, a, b});
}

ExpressionId Expressions::select(ExpressionId condition, ExpressionId if_true, ExpressionId if_false) {
  if (const std::optional<int64_t> known = constant_value(condition)) return *known ? if_true : if_false;
  if (if_true == if_false) return if_true;
  const uint8_t bits = nodes_[if_true].bits;
  return intern({Op::Select, bits, false, 0, condition, if_true, resize(if_false, bits)});
}

ExpressionId Expressions::part(ExpressionId whole, uint32_t offset, uint32_t size) {
  const Expression node = nodes_[whole];
  if (node.op == Op::Argument) return leaf(Op::Argument, node.value + offset, size * 8);
  return resize(with_constant(Op::Shr, whole, offset * 8), size * 8);
}

ExpressionId Expressions::join(ExpressionId low, ExpressionId high) {
  const Expression first = nodes_[low];
  const Expression second = nodes_[high];
  const uint8_t bits = first.bits + second.bits;
  if (first.op == Op::Argument && second.op == Op::Argument && second.value == first.value + first.bits / 8)
    return leaf(Op::Argument, first.value, bits);
  if (first.op == Op::Resize && nodes_[first.a].bits >= bits && high == part(first.a, first.bits / 8, second.bits / 8))
    return resize(first.a, bits);
  return either(resize(low, bits), with_constant(Op::Shl, resize(high, bits), first.bits));
}

ExpressionId Expressions::rebuild(const Expression& node) {
  switch (node.op) {
    case Op::Pointer:
      return pointer(node.a);
    case Op::Resize:
      return resize(node.a, node.bits, node.is_signed);
    case Op::Select:
      return select(node.a, node.b, node.c);
    default:
      return binary(node.op, node.a, node.b, node.is_signed);
  }
}

ExpressionId Expressions::rewrite(ExpressionId root, const std::function<ExpressionId(ExpressionId)>& replace) {
  std::unordered_map<ExpressionId, ExpressionId> done;
  const auto visit = [&](const auto& self, ExpressionId id) -> ExpressionId {
    if (id == kNone) return kNone;
    if (const auto found = done.find(id); found != done.end()) return found->second;
    ExpressionId result = replace(id);
    if (result == kNone && nodes_[id].op < Op::Pointer) result = id;
    if (result == kNone) {
      Expression node = nodes_[id];
      for (ExpressionId* operand : {&node.a, &node.b, &node.c}) *operand = self(self, *operand);
      result = rebuild(node);
    }
    return done[id] = result;
  };
  return visit(visit, root);
}

void Expressions::spread_uses() {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t id = nodes_.size(); id-- > 0;) {
      const Expression node = nodes_[id];
      if (node.op == Op::Select) add_uses(node.b, node.uses), add_uses(node.c, node.uses);
      if (node.op == Op::Resize || node.op == Op::Pointer || node.op == Op::Carried) add_uses(node.a, node.uses);
      // Only this step leads to a higher id, which needs another round.
      const ExpressionId next = node.op == Op::Carried ? carried[node.value].next : kNone;
      if (next == kNone || !(node.uses & ~nodes_[next].uses)) continue;
      add_uses(next, node.uses);
      changed = true;
    }
  }
}

}  // namespace cuvet::ptx
