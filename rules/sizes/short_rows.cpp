#include "rules/sizes/short_rows.h"

#include <algorithm>

#include "rules/evidence/wording.h"

namespace cuvet::rules {

void ShortRows::note(const Call& call, const Side& side) {
  const Side* peer = call.opposite(side);
  if (peer == nullptr || side.extent.rows != 1 || call.by_library) return;
  const std::uint64_t offset = side.pointer().offset();
  auto& kept = series_[side.written ? 1 : 0];
  const auto known = kept.find(side.pointer().allocation);
  if (known == kept.end()) {
    if (side.span() * 4 <= side.pointer().size) kept[side.pointer().allocation] = {call.place, side, *peer, offset};
    return;
  }
  Series& series = known->second;
  const bool restarts = offset == series.first.pointer().offset();
  if (series.stride == 0 && !restarts) {
    series.stride = offset - series.last_offset;
    series.peer_stride = peer->pointer().address - series.peer.pointer().address;
  }
  series.mixed = series.mixed || call.place.stack != series.place.stack || side.span() != series.first.span() ||
                 (!restarts && offset - series.last_offset != series.stride);
  series.last_offset = offset;
}

std::optional<SizeMistake> ShortRows::judge(Run& run, AllocationId id, bool written) {
  const auto node = series_[written ? 1 : 0].extract(id);
  const Allocation* allocation = run.allocations.find(id);
  if (!node || allocation == nullptr || allocation->spoiled != nullptr || run.broken) return std::nullopt;
  const Series& series = node.mapped();
  const std::uint64_t bytes = series.first.span(), row = series.stride;
  // The rows reach from the buffer's start to its end, and are as long on the other side.
  if (series.mixed || row <= bytes || series.first.pointer().offset() != 0 ||
      series.last_offset + row != allocation->size) {
    return std::nullopt;
  }
  if (series.peer_stride != row && !(series.peer.room.exact && series.peer.bytes_left() == row)) return std::nullopt;

  const LaunchRecord* launch = allocation->last_launch();
  const Element element = element_of(run, *allocation, launch);
  // One field of each struct, or one element of each row, is a count by chance.
  if (bytes * element.size != row || bytes <= element.size) return std::nullopt;
  const SizeSpelling spelling = spell_size(run, series.place);
  if (!spelling.reads_as_count() || spelling.is_literal()) {
    if (launch == nullptr) return std::nullopt;
    const Integers arguments = integer_arguments(run, launch->launch);
    const ArgumentUse use = use_of_allocation(run, launch->launch, *allocation);
    const bool told_part = arguments.has(bytes / element.size) && bytes / element.size != allocation->size / row;
    const bool uses_rest =
        written ? use.read_end > series.last_offset + bytes : use.write_end > series.last_offset + bytes;
    if (told_part || (!uses_rest && (use.bounded() || !arguments.has(bytes)))) return std::nullopt;
  }
  const Address host = series.peer.pointer().address;
  if (!written && run.program.reads_after(series.place.call, host, host + row).stay_within(bytes, element.size))
    return std::nullopt;
  return fit(
      {.sizes = SizeMistake::Sizes::Transfer,
       .place = series.place,
       .bytes = bytes,
       .element = element,
       .name = name_of(run, *allocation),
       .spelling = spelling},
      {{bytes, fmt::format("each copy starts {} bytes after the one before, {} x {}", row, bytes, element.size)}});
}

std::vector<AllocationId> ShortRows::buffers() const {
  std::vector<AllocationId> ids;
  for (const auto& kept : series_) {
    for (const auto& [id, series] : kept) ids.push_back(id);
  }
  return ids;
}

}  // namespace cuvet::rules
