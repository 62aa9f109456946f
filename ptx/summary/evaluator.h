#pragma once

#include "ptx/summary/summary.h"

namespace cuvet::ptx {

// The unknowns are threadIdx, then blockIdx, then the loops' iterations.
inline constexpr int kPositions = 6;
inline constexpr int kNoUnknown = -1;
inline constexpr int kData = -2;  // what memory holds, which no halving reveals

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

// The expressions that `pending` are made of, operands first.
std::vector<ExpressionId> closure(const Expressions& e, std::vector<ExpressionId> pending);

// Evaluates a few expressions over a box of threads and iterations.
class Evaluator {
 public:
  Evaluator(const Expressions& e, const std::vector<ExpressionId>& roots, const std::vector<uint32_t>& loops,
            const LaunchShape& launch);

  size_t size() const { return nodes_.size(); }
  void run(const Box& box);
  const Estimate& operator[](ExpressionId root) const { return values_[position(root)]; }

 private:
  uint32_t position(ExpressionId id) const;
  Estimate argument(const Expression& node) const;
  Estimate special(const Expression& node, const Box& box) const;
  Estimate leaf(const Expression& node, const Box& box) const;
  Estimate operation(const Expression& node) const;

  const std::vector<uint32_t>& loops_;
  const LaunchShape& launch_;
  std::vector<ExpressionId> ids_;
  std::vector<Expression> nodes_;  // whose operands are positions in this list
  std::vector<Estimate> values_;
};

}  // namespace cuvet::ptx
