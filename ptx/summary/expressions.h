// Integer values as formulas of a kernel's arguments, its thread's position and the iterations of its loops.
#pragma once

#include <functional>
#include <unordered_map>

#include "ptx/module.h"
#include "ptx/summary/interval.h"

namespace cuvet::ptx {

// An expression's operands have lower ids than it has.
using ExpressionId = uint32_t;

// What is done with a value, as bits of a set.
enum Use : uint8_t {
  kNumber = 1,  // arithmetic, ordering, an index
  kTruth = 2,   // compared with zero
  kBytes = 4,   // masked, shifted, permuted
  kStored = 8,
  kAsFloat = 16,
  kAsInteger = 32,
  kFollowed = 64,
};

enum class Pointerhood : uint8_t { No, Maybe, Surely };

struct Expression {
  Op op = Op::Constant;
  uint8_t bits = 64;
  bool is_signed = false;
  int64_t value = 0;
  ExpressionId a = kNone;
  ExpressionId b = kNone;
  ExpressionId c = kNone;

  // The rest is no part of its identity.
  Pointerhood pointerhood = Pointerhood::No;
  uint8_t uses = 0;
  uint16_t depth = 0;
  int32_t latest_loop = -1;  // of those that it varies with; loops are numbered as they start

  bool operator==(const Expression& other) const {
    return op == other.op && bits == other.bits && is_signed == other.is_signed && value == other.value &&
           a == other.a && b == other.b && c == other.c;
  }
};

// One walk of a loop.
struct LoopFacts {
  uint32_t parent = kNone;
  ExpressionId entered = kNone;
  ExpressionId repeats = kNone;    // at the end of the current iteration
  ExpressionId continues = kNone;  // what Op::Continues stands for
};

struct CarriedFacts {
  uint32_t loop = 0;
  ExpressionId next = kNone;     // its value in the next iteration
  ExpressionId formula = kNone;  // its value in terms of Op::Iteration
};

// Builds expressions: equal ones share an id, constants are folded, and one that gets too deep becomes Unknown.
class Expressions {
 public:
  // By value, because building moves them.
  Expression operator[](ExpressionId id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }
  std::optional<int64_t> constant_value(ExpressionId id) const;

  ExpressionId constant(int64_t value, uint8_t bits);
  ExpressionId truth(bool value) { return constant(value, 1); }
  ExpressionId leaf(Op op, int64_t value, uint8_t bits) { return intern({op, bits, false, value}); }
  // Each call of these three gives a new one.
  ExpressionId unknown(uint8_t bits) { return leaf(Op::Unknown, ++serial_, bits); }
  ExpressionId load(ExpressionId address, uint8_t bits) { return intern({Op::Load, bits, false, ++serial_, address}); }
  ExpressionId carry(uint32_t loop, ExpressionId initial);

  ExpressionId pointer(ExpressionId value);
  ExpressionId resize(ExpressionId value, uint8_t bits, bool is_signed = false);
  // `b` is resized to the width of `a`, unless it is a shift's amount.
  ExpressionId binary(Op op, ExpressionId a, ExpressionId b, bool is_signed = false);
  ExpressionId with_constant(Op op, ExpressionId a, int64_t b) { return binary(op, a, constant(b, nodes_[a].bits)); }
  ExpressionId select(ExpressionId condition, ExpressionId if_true, ExpressionId if_false);
  ExpressionId both(ExpressionId a, ExpressionId b) { return binary(Op::And, a, b); }
  ExpressionId either(ExpressionId a, ExpressionId b) { return binary(Op::Or, a, b); }
  ExpressionId negation(ExpressionId a) { return with_constant(Op::Xor, a, 1); }
  // Bytes [offset, offset + size) of a value, and two values side by side.
  ExpressionId part(ExpressionId whole, uint32_t offset, uint32_t size);
  ExpressionId join(ExpressionId low, ExpressionId high);

  // Rebuilds `root` from the top. `replace` gives an expression to use as it is, or kNone to rebuild the operands.
  ExpressionId rewrite(ExpressionId root, const std::function<ExpressionId(ExpressionId)>& replace);

  void set_pointerhood(ExpressionId id, Pointerhood pointerhood) { nodes_[id].pointerhood = pointerhood; }
  void add_uses(ExpressionId id, uint8_t uses) { nodes_[id].uses |= uses; }
  // Passes each value's uses on to the values that it is a copy of.
  void spread_uses();

  std::vector<LoopFacts> loops;
  std::vector<CarriedFacts> carried;

 private:
  struct Hash {
    size_t operator()(const Expression& node) const;
  };

  ExpressionId intern(Expression node);
  ExpressionId fold(const Expression& node);
  ExpressionId simplify(Op op, ExpressionId a, int64_t b);
  ExpressionId rebuild(const Expression& node);
  Pointerhood pointerhood_of(const Expression& node) const;

  std::vector<Expression> nodes_;
  std::unordered_map<Expression, ExpressionId, Hash> ids_;
  int64_t serial_ = 0;
};

}  // namespace cuvet::ptx
