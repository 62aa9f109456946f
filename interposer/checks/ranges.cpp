#include "interposer/checks/ranges.h"

#include <algorithm>
#include <utility>

namespace cuvet::checks {

Ranges::Map::const_iterator Ranges::first_reaching(Address address) const {
  const auto after = ranges_.upper_bound(address);
  return after != ranges_.begin() && std::prev(after)->second.limit() > address ? std::prev(after) : after;
}

void Ranges::note_change(const Range& range) {
  for (Address page = round_down(range.base, kPageBytes); page < range.limit(); page += kPageBytes) {
    const Span part{std::max(page, range.base), std::min(page + kPageBytes, range.limit())};
    Span& changed = changes_.try_emplace(page, part).first->second;
    changed = {std::min(changed.begin, part.begin), std::max(changed.end, part.end)};
  }
  version_.store(++changes_anywhere_, std::memory_order_release);
}

void Ranges::insert(const Range& range) {
  if (range.padded == 0) return;
  const std::lock_guard lock(mutex_);
  auto next = first_reaching(range.base);
  while (next != ranges_.end() && next->first < range.limit()) {
    // An allocation made since the caller found the gap is worth more than a guess.
    if (range.kind == Range::Kind::Foreign && next->second.kind != Range::Kind::Foreign) return;
    note_change(next->second);
    next = ranges_.erase(next);
  }
  ranges_.emplace_hint(next, range.base, range);
  note_change(range);
}

void Ranges::erase(Address base) {
  const std::lock_guard lock(mutex_);
  if (const auto node = ranges_.extract(base)) note_change(node.mapped());
}

void Ranges::mark_freed(Address base) {
  const std::lock_guard lock(mutex_);
  if (const auto found = ranges_.find(base); found != ranges_.end()) {
    found->second.freed = true;
    note_change(found->second);
  }
}

void Ranges::mark_written(Span span, Address from) {
  const std::lock_guard lock(mutex_);
  const auto after = ranges_.upper_bound(span.begin);
  if (after == ranges_.begin()) return;
  Range& range = std::prev(after)->second;
  const Address end = range.base + range.size;
  if (range.unwritten == 0 || span.begin > end - range.unwritten || span.end > end) return;
  const auto source = first_reaching(from);
  if (source != ranges_.end() && source->first <= from && source->second.unwritten != 0) return;
  range.unwritten = std::min(range.unwritten, end - span.end);
  if (range.unwritten == 0) ++changes_anywhere_;
}

Span Ranges::take_for_clearing(Address base) {
  const std::lock_guard lock(mutex_);
  const auto found = ranges_.find(base);
  if (found == ranges_.end()) return {};
  Range& range = found->second;
  if (range.blank != Range::Blank::Pattern || range.freed || range.retired != 0 || range.unwritten == 0) return {};
  range.blank = Range::Blank::PatternOrZero;
  return {base + range.size - range.unwritten, base + range.size};
}

std::optional<Range> Ranges::find(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto found = first_reaching(address);
  if (found == ranges_.end() || found->first > address) return std::nullopt;
  return found->second;
}

std::optional<Range> Ranges::meant_by(Address pointer) const {
  constexpr std::uint64_t kFurthestShift = 128;
  const std::lock_guard lock(mutex_);
  const auto after = ranges_.upper_bound(pointer);
  if (after != ranges_.begin()) {
    const Range& range = std::prev(after)->second;
    if (pointer - range.base <= range.size) return range;
  }
  return after != ranges_.end() && after->first - pointer < kFurthestShift ? std::optional(after->second)
                                                                           : std::nullopt;
}

Span Ranges::gap_around(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto after = ranges_.upper_bound(address);
  return {after == ranges_.begin() ? 0 : std::prev(after)->second.limit(),
          after == ranges_.end() ? Address{INT64_MAX} : after->first};
}

std::uint64_t Ranges::retire(Address base) {
  const std::lock_guard lock(mutex_);
  const auto found = ranges_.find(base);
  if (found == ranges_.end()) return 0;
  retired_[++last_retired_] = found->second.usable();
  return found->second.retired = last_retired_;
}

void Ranges::forget(std::uint64_t retired, bool keeps_as_freed) {
  const std::lock_guard lock(mutex_);
  const auto node = retired_.extract(retired);
  if (!node) return;
  const auto found = ranges_.find(node.mapped().begin);
  if (found == ranges_.end() || found->second.retired != retired) return;
  found->second.freed = true;
  note_change(found->second);
  // A block that was freed in stream order has gone back to the driver, not into the quarantine.
  if (!keeps_as_freed || found->second.kind == Range::Kind::Block) ranges_.erase(found);
}

std::optional<Span> Ranges::find_retired(Address address, std::uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [retired, span] : retired_) {
    if (span.holds(address, bytes)) return span;
  }
  return std::nullopt;
}

std::map<Address, Span> Ranges::take_changes() {
  const std::lock_guard lock(mutex_);
  return std::exchange(changes_, {});
}

std::vector<Range> Ranges::within(Span span, std::size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Range> found;
  for (auto next = first_reaching(span.begin); next != ranges_.end() && next->first < span.end; ++next) {
    if (found.size() == most) break;
    found.push_back(next->second);
  }
  return found;
}

}  // namespace cuvet::checks
