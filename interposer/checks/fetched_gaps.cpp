#include "interposer/checks/fetched_gaps.h"

#include <algorithm>
#include <atomic>
#include <cwchar>

#include "ptx/rewrite/protocol.h"

namespace cuvet::checks {
namespace {

using Word = std::uint32_t;
using ptx::protocol::kPattern;

std::atomic<bool> any_byte_writes;

bool shows_pattern(const Word* words, std::size_t count) {
  constexpr std::size_t kEndWords = 2048, kSamples = 256;
  // The C library's search for a word is vectorised.
  const auto holds_it = [](const Word* first, std::size_t size) {
    return wmemchr(reinterpret_cast<const wchar_t*>(first), kPattern, size) != nullptr;
  };
  if (count <= 2 * kEndWords) return holds_it(words, count);
  if (holds_it(words, kEndWords) || holds_it(words + count - kEndWords, kEndWords)) return true;
  // Odd, so that it does not keep to one column.
  const std::size_t stride = std::max(count / kSamples, kEndWords / 2) | 1;
  for (std::size_t at = kEndWords; at < count; at += stride) {
    if (words[at] == kPattern) return true;
  }
  return false;
}

// Then other words that were written in part may equal the pattern.
bool has_half_written_edge(const Word* words, std::size_t count) {
  const auto is_half_written = [](Word word) {
    return word != kPattern && ((word ^ kPattern) >> 16 == 0 || ((word ^ kPattern) & 0xFFFF) == 0);
  };
  for (std::size_t at = 1; at < count; ++at) {
    const Word before = words[at - 1], after = words[at];
    if ((before == kPattern && is_half_written(after)) || (after == kPattern && is_half_written(before))) return true;
  }
  return false;
}

}  // namespace

void note_byte_writes() {
  if (!may_have_byte_writes()) any_byte_writes = true;
}

bool may_have_byte_writes() { return any_byte_writes.load(std::memory_order_relaxed); }

void clear_fetched_gaps(std::span<std::byte> copy) {
  if (reinterpret_cast<std::uintptr_t>(copy.data()) % sizeof(Word) != 0) return;
  auto* const words = reinterpret_cast<Word*>(copy.data());
  const std::size_t count = copy.size() / sizeof(Word);
  if (!shows_pattern(words, count) || has_half_written_edge(words, count)) return;
  bool follows_gap = true;
  for (std::size_t at = 0; at < count; ++at) {
    follows_gap = words[at] == kPattern && (follows_gap || at + 1 == count || words[at + 1] == kPattern);
    if (follows_gap) words[at] = 0;
  }
}

}  // namespace cuvet::checks
