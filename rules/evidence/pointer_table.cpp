#include "rules/evidence/pointer_table.h"

#include <algorithm>

#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

bool is_table_of_rows(const Copy& copy, std::uint64_t bytes) {
  constexpr std::uint64_t kEnough = 16;
  const std::uint64_t wanted = std::min(std::min(bytes, copy.extent.width) / sizeof(Address), kEnough);
  if (wanted < 2 || copy.words.size() < wanted || copy.words[wanted - 1].offset != (wanted - 1) * sizeof(Address)) {
    return false;
  }
  const auto first = std::span(copy.words).first(wanted);
  return first.front().value.kind == MemoryKind::HostHeap && first.front().value.offset() == 0 &&
         std::all_of(first.begin(), first.end(), [](const Word& word) { return is_pageable(word.value.kind); });
}

bool overruns_table_of_rows(const Call& call, const Side& side) {
  const auto* copy = call.as<Copy>();
  const Pointer& row = side.first_word;
  if (copy == nullptr || !side.overruns() || !is_pageable(side.pointer().kind)) return false;
  if (row.kind != MemoryKind::HostHeap || row.offset() != 0 || row.size == 0) return false;
  // All rows may lie in one block.
  const std::uint64_t rows = side.span() % row.size == 0 ? side.span() / row.size : 0;
  if (!side.written)
    return rows != 0 && is_table_of_rows(*copy, side.room.exact ? side.bytes_left() : rows * sizeof(Address));
  // Of a destination only the first word is known.
  return side.room.exact && rows > 1 &&
         (side.room.size() == rows * sizeof(Address) || side.room.size() == rows * kVectorBytes);
}

}  // namespace cuvet::rules
