// Traces what the walk saw back to the kernel's arguments.
#include "ptx/summary/summary.h"

#include <algorithm>

#include "ptx/summary/pointers.h"
#include "ptx/summary/walker.h"

namespace cuvet::ptx {
namespace {

// A walk through a tree has several ways to go at each hop.
constexpr size_t kMaxHopsTraced = 4 * kMaxSummaryAccesses;

// A stored constant says nothing: the compiler writes a float's bits with an integer instruction.
ValueClass class_of(const Expressions& e, ExpressionId value, Type type) {
  if (is_float(type)) return ValueClass::Float;
  const Expression node = e[value];
  if (node.op == Op::Constant) return ValueClass::Unknown;
  if (node.bits == 64 && (node.pointerhood == Pointerhood::Surely || node.uses & kFollowed)) return ValueClass::Pointer;
  if (node.uses & kAsFloat) return ValueClass::Float;
  const bool is_computed = (node.op >= Op::Add && node.op <= Op::Max && node.pointerhood == Pointerhood::No) ||
                           node.op == Op::Special || (node.op == Op::Resize && node.is_signed);
  return is_computed || node.uses & kAsInteger ? ValueClass::Integer : ValueClass::Unknown;
}

ValueClass class_of_argument(const Expressions& e, const StackMemory::Cell& cell) {
  // printf's floats are promoted to double.
  if (cell.size == 4) return ValueClass::Integer;
  const std::optional<int64_t> constant = e.constant_value(cell.value);
  const bool is_no_double = constant && *constant != 0 && *constant == static_cast<int32_t>(*constant);
  if (!is_float(cell.type) && (is_no_double || e[cell.value].op == Op::Resize)) return ValueClass::Integer;
  return class_of(e, cell.value, cell.type);
}

// An unrolled loop has several copies of one call.
void add_printf(Summary& summary, const SeenPrintf& call) {
  DevicePrintf traced{call.formats, {}, call.source};
  for (const StackMemory::Cell& cell : call.cells) {
    traced.arguments.push_back(
        {static_cast<uint32_t>(cell.slot.offset), cell.size, class_of_argument(summary.expressions, cell)});
  }
  if (std::find(summary.printfs.begin(), summary.printfs.end(), traced) == summary.printfs.end())
    summary.printfs.push_back(std::move(traced));
}

class Tracer {
 public:
  Tracer(Summary& summary, const std::vector<const Variable*>& statics)
      : summary_(summary), e_(summary.expressions), statics_(statics) {}

  void trace(const SeenAccess& seen) {
    TracedAccess access = seen.access;
    if (access.uses & (kAsFloat | kAsInteger))
      access.value = is_float(seen.type) ? ValueClass::Float : ValueClass::Integer;
    for (const ExpressionId value : seen.values) {
      if (access.value == ValueClass::Unknown) access.value = class_of(e_, value, seen.type);
      if (access.kind != MemoryAccess::Kind::Write && e_[value].op == Op::Load) access.uses |= e_[value].uses;
    }
    may_be_argument_ = seen.space == Space::Generic || seen.space == Space::Global;
    for (const PointerCase& each : pointer_cases(e_, access.address)) {
      access.pointer = each.root;
      access.place = each.place;
      trace_back(access, each);
    }
  }

 private:
  const Variable* symbol_at(const Expression& root) const {
    const Variable* variable = root.op == Op::Static ? statics_[root.value] : nullptr;
    return variable && variable->space != Space::Shared ? variable : nullptr;
  }

  void add(TracedAccess access) {
    if (summary_.accesses.size() < kMaxSummaryAccesses) summary_.accesses.push_back(std::move(access));
  }

  void trace_back(TracedAccess access, const PointerCase& from) {
    access.condition = e_.both(access.condition, from.condition);
    const Expression root = e_[from.root];
    const bool is_direct = access.hops.empty();
    if (root.op == Op::Load && root.bits == 64 && may_be_argument_ && access.hops.size() < kMaxHops) {
      access.hops.insert(access.hops.begin(), Displacement{});
      for (const PointerCase& each : pointer_cases(e_, root.a)) {
        access.hops.front() = each.place;
        if (++hops_traced_ < kMaxHopsTraced) trace_back(access, each);
      }
    } else if (is_direct && (root.op == Op::DynamicShared || symbol_at(root))) {
      access.is_dynamic_shared = root.op == Op::DynamicShared;
      access.variable = symbol_at(root);
      add(std::move(access));
    } else if (root.op == Op::Argument && root.bits == 64 && may_be_argument_) {
      access.argument_offset = root.value;
      add(std::move(access));
    } else if (may_be_argument_ && !(is_direct && (root.op == Op::Stack || root.op == Op::Static))) {
      summary_.is_complete = false;
    }
    summary_.is_complete &= summary_.accesses.size() < kMaxSummaryAccesses && hops_traced_ < kMaxHopsTraced;
  }

  Summary& summary_;
  Expressions& e_;
  const std::vector<const Variable*>& statics_;
  bool may_be_argument_ = false;
  size_t hops_traced_ = 0;
};

}  // namespace

Summary summarize(Definition kernel, const SummaryOptions& options) {
  Summary summary;
  Observations seen = walk(summary.expressions, kernel, options);
  summary.is_complete = seen.is_complete;
  for (const SeenAccess& each : seen.accesses) {
    for (const PointerCase& pointer : pointer_cases(summary.expressions, each.access.address))
      summary.expressions.add_uses(pointer.root, kFollowed);
  }
  summary.expressions.spread_uses();
  Tracer tracer(summary, seen.statics);
  for (const SeenAccess& access : seen.accesses) tracer.trace(access);
  for (const SeenPrintf& call : seen.printfs) add_printf(summary, call);
  if (!kernel.function->locations.empty()) {
    const Location& first = kernel.function->locations.front();
    summary.source = {{kernel.module->file_path(first.file), first.line}};
  }
  return summary;
}

}  // namespace cuvet::ptx
