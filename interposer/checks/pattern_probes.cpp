#include "interposer/checks/pattern_probes.h"

#include <algorithm>
#include <array>

namespace cuvet::checks {
namespace {

using ptx::protocol::kPattern;

// The index of the first byte that is not blank, or the size.
std::size_t first_written(Address address, std::span<const std::byte> bytes, Range::Blank blank) {
  const auto is_blank = [&](std::size_t at) {
    return bytes[at] == static_cast<std::byte>(kPattern >> (address + at) % 4 * 8) ||
           (blank == Range::Blank::PatternOrZero && bytes[at] == std::byte{0});
  };
  std::size_t at = 0;
  while (at < bytes.size() && is_blank(at)) ++at;
  return at;
}

}  // namespace

void PatternProbes::watch_red_zones(KernelId kernel, std::span<const Word> arguments) {
  const std::lock_guard lock(mutex_);
  for (const Word& word : arguments) {
    if (word.value.kind != MemoryKind::Device) continue;
    watched_[word.value.base] = {kernel, static_cast<std::int32_t>(word.offset)};
    any_watched_.store(true, std::memory_order_release);
  }
}

void PatternProbes::check_red_zones() {
  if (!any_watched_.load(std::memory_order_acquire)) return;
  std::map<Address, Suspect> watched;
  {
    const std::lock_guard lock(mutex_);
    watched.swap(watched_);
    any_watched_ = false;
  }
  for (const auto& [base, suspect] : watched) {
    const std::optional<Range> block = ranges_.find(base);
    if (block && block->kind == Range::Kind::Block && !block->freed) check_red_zone(*block, suspect);
  }
}

void PatternProbes::check_red_zone(const Range& block, const Suspect& suspect) {
  const Address start = block.base + block.size;
  std::vector<std::byte> zone(block.padded - block.size);
  if (zone.empty() || !device_.read(start, zone)) return;
  const std::size_t offset = first_written(start, zone, Range::Blank::Pattern);
  if (offset == zone.size()) return;
  recorder_.publish(Violation{.kernel = suspect.kernel,
                              .site = UINT32_MAX - suspect.argument_offset,
                              .access = Access::Write,
                              .width = 1,
                              .address = recorder_.resolve(start + offset),
                              .origin = recorder_.resolve(block.base),
                              .argument_offset = suspect.argument_offset,
                              .thread = {0, 0, 0},
                              .block = {0, 0, 0},
                              .dropped = false});
}

// Looks at a stretch, because a struct's padding keeps the pattern.
bool PatternProbes::is_written(const Range& block, std::uint64_t end) {
  std::array<std::byte, 16> stretch{};
  const std::span bytes(stretch.data(), std::min<std::uint64_t>(end, stretch.size()));
  const Address start = block.base + end - bytes.size();
  return device_.read(start, bytes) && first_written(start, bytes, block.blank) < bytes.size();
}

void PatternProbes::measure_written(const Range& block, std::uint64_t copied) {
  constexpr int kTimesPerShape = 4;
  constexpr std::size_t kMaxShapes = 1024;
  {
    const std::lock_guard lock(mutex_);
    if (measured_.size() == kMaxShapes) return;
    int& times = measured_[{block.size, copied}];
    if (times == kTimesPerShape) return;
    ++times;
  }
  // Bisects down to a window, on the assumption that a prefix was written, and then finds the window's last write.
  constexpr std::uint64_t kWindow = 4096;
  std::uint64_t written = copied;
  std::uint64_t end = block.size;
  if (end - written > kWindow && is_written(block, end)) written = end - kWindow;
  while (end - written > kWindow) {
    const std::uint64_t middle = written + (end - written) / 2;
    (is_written(block, middle + 16) ? written : end) = middle;
  }
  std::vector<std::byte> window(std::min(end + 16, block.size) - written);
  if (!device_.read(block.base + written, window)) return;
  std::size_t length = window.size();
  while (length > 0 && first_written(block.base + written + length - 1, {&window[length - 1], 1}, block.blank) == 1)
    --length;
  if (length == 0) return;
  // The last byte of a word may equal the pattern's by chance.
  const std::uint64_t bytes = std::min(round_up(written + length, 4), block.size);
  recorder_.publish(BufferWritten{recorder_.resolve(block.base).allocation, bytes});
}

}  // namespace cuvet::checks
