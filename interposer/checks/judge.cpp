#include "interposer/checks/judge.h"

#include <algorithm>

namespace cuvet::checks {
namespace {

namespace protocol = ptx::protocol;
using Kind = Violation::Kind;
using protocol::Question;

std::uint32_t width_of(const Question& question) { return question.shape & protocol::kWidthMask; }

bool is_misaligned(const Question& question) {
  return (question.address & (question.shape >> protocol::kAlignmentShift) & protocol::kWidthMask) != 0;
}

Space space_of(const Question& question, const ptx::Site& site) {
  switch (static_cast<ptx::Space>(question.shape >> protocol::kSpaceShift & protocol::kSpaceMask)) {
    case ptx::Space::Shared:
      return site.dynamic_shared ? Space::DynamicShared : Space::Shared;
    case ptx::Space::Local:
      return Space::Local;
    case ptx::Space::Const:
      return Space::Constant;
    default:
      return Space::Global;
  }
}

bool is_allocation(const std::optional<Range>& range) {
  return range && !range->freed && (range->kind == Range::Kind::Block || range->kind == Range::Kind::Whole);
}

// A pointer to an allocation's first byte was not shifted, unless it is also the end of the one before; and an offset
// of 32 bits is an index, not the distance between two allocations.
bool left_its_origin(const Question& question, const std::optional<Range>& source, const Range& target) {
  return (question.shape & protocol::kNarrowOffset) && is_allocation(source) && source->base == question.origin &&
         source->base != target.base && target.usable().end != question.origin;
}

}  // namespace

Verdict Judge::decide(const Question& question, const ptx::Site& site) {
  if (question.shape & protocol::kUninitialized) return {Kind::Uninitialized};
  if (!(question.shape & protocol::kChecksBounds)) return {Kind::Misaligned};
  if (question.shape & protocol::kFixedExtent) {
    if ((question.shape & protocol::kHeapBlock) && question.size == 0) return {Kind::Freed};
    const Span variable{question.origin, question.origin + question.size};
    const bool inside = variable.holds(question.address, is_misaligned(question) ? 1 : width_of(question));
    return {inside ? Kind::Misaligned : Kind::OutOfBounds};
  }
  const Verdict verdict = decide_address(question, site);
  return verdict.allowed.end != 0 && is_misaligned(question) ? Verdict{Kind::Misaligned} : verdict;
}

// Only the recorder hears of what other contexts allocate, perhaps where this one remembers something else.
std::optional<Range> Judge::current_range(Address address) {
  const std::optional<Range> range = ranges_.find(address);
  if (!range || range->kind == Range::Kind::Block) return range;
  const Pointer now = recorder_.resolve(address);
  const bool is_live = now.allocation != 0 && !now.freed && now.offset() < now.size;
  const bool is_other =
      range->freed || (range->kind == Range::Kind::Foreign && (now.base != range->base || now.size != range->size));
  if (!is_live || !is_other) return range;
  ranges_.erase(range->base);
  return std::nullopt;
}

Verdict Judge::decide_address(const Question& question, const ptx::Site& site) {
  if (const auto retired = ranges_.find_retired(question.address, width_of(question))) return {.allowed = *retired};
  const std::optional<Range> target = current_range(question.address);
  if (!target) return decide_unlisted(question, site);
  const std::optional<Range> source = current_range(question.origin);
  if (target->freed) return {is_allocation(source) ? Kind::OutOfBounds : Kind::Freed};
  if (left_its_origin(question, source, *target)) return {Kind::OutOfBounds};
  if (target->usable().holds(question.address, is_misaligned(question) ? 1 : width_of(question))) {
    return {.allowed = target->usable()};
  }
  return {source && source->freed ? Kind::Freed : Kind::OutOfBounds};
}

Verdict Judge::decide_unlisted(const Question& question, const ptx::Site& site) {
  const Pointer target = recorder_.resolve(question.address);
  const Span extent{target.base, target.base + target.size};
  const bool announced = target.allocation != 0 || target.kind == MemoryKind::DeviceHeap;
  if (announced && !target.freed && extent.holds(question.address, width_of(question))) {
    return {.allowed = admit(question.address, extent)};
  }

  const Pointer source = origin_of(question);
  // The recorder counts a stream-ordered free from its call, though the stream has yet to get there.
  const bool source_lives = !source.freed || ranges_.find_retired(question.origin, 1);
  if (source.allocation != 0 && source_lives) return {Kind::OutOfBounds};
  if (target.freed || source.freed) {
    // The driver may have put a module's data where a block was that has left the quarantine. No argument points there.
    const bool may_be_reused = target.kind == MemoryKind::Device && (site.loaded || site.argument_offset < 0);
    return may_be_reused ? Verdict{.allowed = admit(question.address, extent)} : Verdict{Kind::Freed};
  }
  if (announced) return {Kind::OutOfBounds};
  if (target.kind == MemoryKind::Reserved) return {.allowed = admit(question.address, extent)};
  if (is_pageable(target.kind) && traits_.reads_pageable_memory) {
    const Address page = round_down(question.address, kPageBytes);
    return {Kind::NotDeviceMemory, admit(question.address, target.size != 0 ? extent : Span{page, page + kPageBytes})};
  }
  return {Kind::NotDeviceMemory};
}

// Enters valid memory in the table, so that later launches pass it quickly. Of a wide reservation that takes only
// whole pages, because the gaps between small allocations must keep catching overruns.
Span Judge::admit(Address address, Span valid) {
  constexpr std::uint64_t kWidest = std::uint64_t{1} << 30;
  const Span gap = ranges_.gap_around(address);
  const Address granule = round_down(address, kGranuleBytes);
  const Span pages{round_up(gap.begin, kPageBytes), round_down(gap.end, kPageBytes)};
  const bool fits_gap = valid.begin >= gap.begin && valid.end <= gap.end;
  const Span limit = fits_gap ? gap : pages.holds(address, 1) ? pages : Span{granule, granule + kGranuleBytes};
  const Span span{std::max({valid.begin, limit.begin, granule - std::min(granule, kWidest)}),
                  std::min({valid.end, limit.end, granule + kWidest})};
  if (!span.holds(address, 1)) return {granule, granule + kGranuleBytes};
  const std::uint64_t size = span.end - span.begin;
  ranges_.insert({.base = span.begin, .size = size, .padded = size, .kind = Range::Kind::Foreign});
  return span;
}

// An origin in a red zone was shifted, or had its index added already. It belongs to the block that the access is in.
Pointer Judge::origin_of(const Question& question) {
  const std::optional<Range> source = ranges_.find(question.origin);
  if (!source || question.origin < source->base + source->size) return recorder_.resolve(question.origin);
  const std::optional<Range> target = ranges_.find(question.address);
  Pointer owner = recorder_.resolve(target && target->kind == Range::Kind::Block ? target->base : source->base);
  owner.address = question.origin;
  return owner;
}

Violation Judge::describe(const Question& question, const ptx::Site& site, const Verdict& verdict) {
  Violation violation{
      .kind = *verdict.violation,
      .file = site.file,
      .line = site.line,
      .access = static_cast<Access>(site.action),
      .space = space_of(question, site),
      .width = width_of(question),
      .address = {.address = question.address},
      .origin = {.address = question.origin, .base = question.origin, .size = question.size},
      .argument_offset = site.argument_offset,
      .loaded = site.loaded,
      .variable = site.variable,
      .thread = {question.thread[0], question.thread[1], question.thread[2]},
      .block = {question.block[0], question.block[1], question.block[2]},
      .dropped = verdict.allowed.end == 0 && verdict.violation != Kind::Uninitialized,
  };
  if (violation.space != Space::Global) return violation;
  violation.address = recorder_.resolve(question.address);
  if (question.shape & protocol::kHeapBlock) {
    violation.origin.kind = MemoryKind::DeviceHeap;
    violation.origin.freed = question.size == 0;
  } else if (question.shape & protocol::kFixedExtent) {
    violation.origin.kind = MemoryKind::Symbol;
    violation.origin.allocation = recorder_.resolve(question.origin).allocation;
  } else {
    violation.origin = origin_of(question);
  }
  return violation;
}

}  // namespace cuvet::checks
