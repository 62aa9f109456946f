#include "ptx/summary/stack_memory.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

Slot end_of(const StackMemory::Cell& cell) { return {cell.slot.object, cell.slot.offset + cell.size}; }

}  // namespace

std::pair<size_t, size_t> StackMemory::overlapping(Slot first, int64_t end) const {
  const auto from =
      std::partition_point(cells.begin(), cells.end(), [&](const Cell& cell) { return end_of(cell) <= first; });
  const auto to = std::partition_point(from, cells.end(), [&](const Cell& cell) {
    return cell.slot < Slot{first.object, end};
  });
  return {from - cells.begin(), to - cells.begin()};
}

const StackMemory::Cell* StackMemory::find(Slot slot) const {
  const auto [from, to] = overlapping(slot, slot.offset + 1);
  return from != to && cells[from].slot == slot ? &cells[from] : nullptr;
}

ExpressionId StackMemory::load(Expressions& e, Slot slot, uint32_t size) const {
  const int64_t end = slot.offset + size;
  const auto [from, to] = overlapping(slot, end);
  ExpressionId value = kNone;
  int64_t at = slot.offset;
  for (size_t i = from; i < to && cells[i].slot.offset <= at; ++i) {
    const int64_t stop = std::min(end, end_of(cells[i]).offset);
    const ExpressionId piece = e.part(cells[i].value, at - cells[i].slot.offset, stop - at);
    value = value == kNone ? piece : e.join(value, piece);
    at = stop;
  }
  return at == end ? value : kNone;
}

void StackMemory::store(Expressions& e, Slot slot, ExpressionId value, Type type, uint32_t location) {
  const uint32_t size = size_of(type);
  forget(slot, slot.offset + size);
  cells.insert(cells.begin() + overlapping(slot, slot.offset + size).first,
               {slot, size, e.resize(value, size * 8), type, location});
}

void StackMemory::clobber(Expressions& e, Slot first, int64_t end) {
  const auto [from, to] = overlapping(first, end);
  for (size_t i = from; i < to; ++i) cells[i] = {cells[i].slot, cells[i].size, e.unknown(cells[i].size * 8)};
}

void StackMemory::forget(Slot first, int64_t end) {
  const auto [from, to] = overlapping(first, end);
  cells.erase(cells.begin() + from, cells.begin() + to);
}

void StackMemory::forget_objects_from(uint32_t object) {
  std::erase_if(cells, [&](const Cell& cell) { return cell.slot.object >= object; });
}

// A path that has not stored a cell yet would read garbage from it, so the other path's value may stand for both.
void StackMemory::merge(Expressions& e, ExpressionId condition, const StackMemory& other) {
  for (const Cell& theirs : other.cells) {
    const auto [from, to] = overlapping(theirs.slot, end_of(theirs).offset);
    if (from == to) {
      cells.insert(cells.begin() + from, theirs)->is_merged = true;
    } else if (Cell& ours = cells[from]; ours.slot != theirs.slot || ours.size != theirs.size) {
      clobber(e, theirs.slot, end_of(theirs).offset);
    } else if (ours.value != theirs.value) {
      ours = {ours.slot,
              ours.size,
              e.select(condition, theirs.value, ours.value),
              ours.type == theirs.type ? ours.type : Type::None,
              kNone,
              true};
    }
  }
}

}  // namespace cuvet::ptx
