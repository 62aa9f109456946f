#include "interposer/checks/bounds_table.h"

#include <algorithm>

namespace cuvet::checks {
namespace {

using ptx::protocol::Bounds;
using ptx::protocol::kGranules;
using ptx::protocol::kPages;

constexpr std::uint64_t kLeafBytes = kGranules * sizeof(Bounds);
constexpr std::uint64_t kLeafBatchBytes = 2 << 20;
constexpr std::uint64_t kMaxLeafBytes = 36 << 20;

Bounds bounds_of(Span span) { return {static_cast<std::int64_t>(span.begin), static_cast<std::int64_t>(span.end)}; }

}  // namespace

Address BoundsTable::directory() {
  constexpr std::uint64_t kBytes = kPages * sizeof(Bounds);
  if (directory_ != 0) return directory_;
  directory_ = device_.allocate(kBytes);
  if (directory_ != 0) device_.fill(directory_, 0, kBytes / 4);
  return directory_;
}

void BoundsTable::update() {
  if (directory_ == 0) return;
  std::vector<Bounds> run;
  std::uint64_t first = 0;
  const auto write_run = [&] {
    if (!run.empty()) device_.write(directory_ + first * sizeof(Bounds), std::as_bytes(std::span(run)));
    run.clear();
  };
  for (const auto& [page, changed] : ranges_.take_changes()) {
    const std::uint64_t index = page / kPageBytes % kPages;
    if (index != first + run.size()) write_run();
    if (run.empty()) first = index;
    run.push_back(update_page(page, changed));
  }
  write_run();
}

Bounds BoundsTable::update_page(Address page, Span changed) {
  const Span whole{page, page + kPageBytes};
  const std::vector<Range> first_two = ranges_.within(whole, 2);
  if (first_two.size() < 2) {
    if (const auto unused = leaves_.extract(page)) spare_leaves_.push_back(unused.mapped());
    return first_two.empty() ? Bounds{} : bounds_of(first_two[0].usable());
  }
  if (!leaves_.contains(page)) {
    const Address leaf = new_leaf();
    // With no leaf left, the page passes as one allocation.
    if (leaf == 0) return bounds_of({first_two[0].base, ranges_.within(whole, SIZE_MAX).back().limit()});
    leaves_[page] = leaf;
    changed = whole;
  }
  write_leaf(leaves_[page], changed);
  return {ptx::protocol::kGranuleBits, -static_cast<std::int64_t>(leaves_[page])};
}

void BoundsTable::write_leaf(Address leaf, Span changed) {
  const Span span{round_down(changed.begin, kGranuleBytes), round_up(changed.end, kGranuleBytes)};
  std::vector<Bounds> entries((span.end - span.begin) / kGranuleBytes);
  for (const Range& range : ranges_.within(span, SIZE_MAX)) {
    const std::uint64_t first = (std::max(range.base, span.begin) - span.begin) / kGranuleBytes;
    const std::uint64_t last = (std::min(range.limit(), span.end) - 1 - span.begin) / kGranuleBytes;
    std::fill_n(&entries[first], last + 1 - first, bounds_of(range.usable()));
  }
  device_.write(leaf + span.begin % kPageBytes / kGranuleBytes * sizeof(Bounds), std::as_bytes(std::span(entries)));
}

// Leaves never go back to the device, because a running kernel may still follow an old entry to one.
Address BoundsTable::new_leaf() {
  if (spare_leaves_.empty() && leaf_bytes_ < kMaxLeafBytes) {
    const Address batch = device_.allocate(kLeafBatchBytes);
    if (batch == 0) return 0;
    leaf_bytes_ += kLeafBatchBytes;
    for (Address leaf = batch; leaf < batch + kLeafBatchBytes; leaf += kLeafBytes) spare_leaves_.push_back(leaf);
  }
  if (spare_leaves_.empty()) return 0;
  const Address leaf = spare_leaves_.back();
  spare_leaves_.pop_back();
  return leaf;
}

}  // namespace cuvet::checks
