#include "rules/sizes/host_symptoms.h"

#include <algorithm>

#include "rules/evidence/pointer_table.h"
#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;

// With no type in sight, only the sizes of the commonest types are more than a wrong count.
Element element_by_ratio(std::uint64_t needed, std::uint64_t given) {
  for (const std::uint64_t size : {sizeof(float), sizeof(double)}) {
    if (needed == given * size) return {.size = size};
  }
  return {};
}

Element copied_element(Run& run, const Call& call, const Side& side) {
  for (const Side* candidate : {&side, call.opposite(side)}) {
    if (candidate == nullptr) continue;
    const Allocation* allocation = run.allocations.find(candidate->pointer());
    Element element = allocation != nullptr ? element_of(run, *allocation) : Element{};
    if (!element) element = declared_element(run, call.place.call, candidate->pointer());
    if (element) return element;
  }
  return {};
}

// A buffer that is a whole element size too small for a copy was sized by a count, or else the copy is too long by
// that factor. This says whether the copy is to blame.
bool copy_is_too_long(Run& run, const Call& call, const Side& side, const SizeMistake& buffer) {
  const SizeSpelling copy = spell_size(run, call.place);
  if (copy.sizeofs.size() > 1 || !buffer.spelling.sizeofs.empty()) return true;
  if (!side.written && side.pointer().kind == MemoryKind::HostHeap && buffer.spelling.text.empty()) return true;
  if (side.pointer().kind == MemoryKind::Stack || side.pointer().kind == MemoryKind::Global) return true;
  if (comes_from_new(run, side.pointer()) || side.pointer().kind == MemoryKind::Symbol) return true;
  if (buffer.element.size != 0 && buffer.bytes % buffer.element.size != 0) return false;

  const Side* other = call.opposite(side);
  if (other != nullptr && other->overruns()) return true;
  const Allocation* device =
      run.allocations.find(other != nullptr && buffer.allocation == nullptr ? other->pointer() : side.pointer());
  const LaunchRecord* launch = device != nullptr ? device->last_launch() : nullptr;
  if (launch == nullptr || buffer.element.size == 0) return false;
  const Integers arguments = integer_arguments(run, launch->launch);
  return !arguments.has(buffer.bytes) && arguments.has(buffer.bytes / buffer.element.size);
}

// The copy's length is the buffer's count times a unit larger than the element.
std::optional<SizeMistake> overlong_copy(Run& run, const Call& call, const Side& side, const Element& element) {
  const std::uint64_t size = element.size;
  if (side.room.size() % size != 0 || side.room.size() == 0) return std::nullopt;
  SizeMistake mistake{.sizes = SizeMistake::Sizes::Transfer,
                      .place = call.place,
                      .bytes = side.span(),
                      .count = side.room.size() / size,
                      .element = element,
                      .name = name_of(run, call, side),
                      .spelling = spell_size(run, call.place)};
  mistake.evidence = fmt::format("{} holds {} bytes, {} x {}", code(mistake.name, fmt::format("the {}", side.role())),
                                 side.room.size(), mistake.count, size);
  if (mistake.bytes % mistake.count != 0) return std::nullopt;
  const auto& sizeofs = mistake.spelling.sizeofs;
  const bool of_holder = sizeofs.size() == 1 && sizeofs.front().size == 0 &&
                         (mistake.unit() == sizeof(Address) || mistake.unit() == kVectorBytes) &&
                         mistake.name.starts_with(sizeofs.front().operand);
  const bool spelled = of_holder || (sizeofs.size() == 1 && sizeofs.front().size == mistake.unit());
  // With two-byte elements, twice the size is just as well twice the count.
  // Likewise, `rows * columns * sizeof(float)` may just have four rows.
  const bool by_chance = size <= 2 || mistake.count == size || mistake.spelling.factors.size() > 1;
  if (mistake.unit() == size * size && (sizeofs.size() > 1 || !by_chance) && !spelled) {
    mistake.kind = Kind::Twice;
  } else if (spelled) {
    mistake.kind = Kind::Sizeof;
  } else {
    return std::nullopt;
  }
  return mistake;
}

// A 2D copy whose rows are wider than their pitch.
std::optional<SizeMistake> pitch_mistake(Run& run, const Call& call, const Side& side, Element element) {
  Allocation* allocation = run.allocations.find(side.pointer());
  const bool pitched = is_users_buffer(allocation) && allocation->rows > 1;
  if (!element) element = element_by_ratio(side.extent.width, pitched ? allocation->row_bytes : side.region.pitch);
  if (!element) return std::nullopt;
  const std::vector<CountHint> hints = {
      {side.extent.width / element.size, fmt::format("{} moves rows of {} bytes", call.place.api, side.extent.width)}};
  if (pitched) return fit(sized(run, *allocation, element), hints);
  return fit(
      {.sizes = SizeMistake::Sizes::Transfer, .place = call.place, .bytes = side.region.pitch, .element = element},
      hints);
}

}  // namespace

std::optional<SizeMistake> mistake_behind(Run& run, const Call& call, const Side& overrun) {
  if (overruns_table_of_rows(call, overrun)) return std::nullopt;
  Element element = copied_element(run, call, overrun);
  if (overrun.rows_overlap()) return pitch_mistake(run, call, overrun, element);
  if (!overrun.room.exact || overrun.room.size() == 0) return std::nullopt;
  const std::uint64_t needed = overrun.pointer().address - overrun.room.begin + overrun.span();
  const std::uint64_t ratio = needed % overrun.room.size() == 0 ? needed / overrun.room.size() : 0;
  if (!element) element = element_by_ratio(needed, overrun.room.size());
  if (!element && overrun.room.size() == sizeof(Address) && needed > 2 * sizeof(Address)) element = {.size = needed};
  if (!element) return std::nullopt;

  SizeMistake buffer{.bytes = overrun.room.size(), .element = element};
  if (Allocation* allocation = run.allocations.find(overrun.pointer()); is_users_buffer(allocation)) {
    buffer = sized(run, *allocation, element);
  } else if (overrun.pointer().kind == MemoryKind::HostHeap && !comes_from_new(run, overrun.pointer())) {
    buffer.place = {call.place.call, overrun.pointer().allocated_at, call.place.time_ns, "malloc"};
    buffer.name = name_of(run, call.place.call, overrun.pointer());
    buffer.spelling = spell_block_size(run, overrun.pointer());
  }

  const bool whole = overrun.at_start() && overrun.extent.rows == 1;
  if (whole && (ratio != element.size || copy_is_too_long(run, call, overrun, buffer))) {
    if (auto mistake = overlong_copy(run, call, overrun, element)) return mistake;
  }
  if (buffer.place.stack == 0 || needed % element.size != 0) return std::nullopt;
  std::vector<CountHint> hints = {{needed / element.size, fmt::format("{} needs {} bytes, {} x {}", call.place.api,
                                                                      needed, needed / element.size, element.size)}};
  // A chunk needs less than the whole, which the other side may tell.
  if (const Side* other = call.opposite(overrun); other != nullptr && other->room.exact && !other->overruns()) {
    hints.push_back(
        {other->room.size() / element.size, fmt::format("the {} holds {} bytes", other->role(), other->room.size())});
  }
  return fit(std::move(buffer), hints);
}

std::optional<SizeMistake> mistake_behind_stray(Run& run, const Call& call, const Side& side) {
  Allocation* allocation = run.allocations.below(side.pointer().address);
  if (!is_users_buffer(allocation)) return std::nullopt;
  const Element element = element_of(run, *allocation);
  const std::uint64_t needed = side.pointer().address - allocation->base + side.span();
  if (element.size <= 1 || needed > allocation->size * element.size) return std::nullopt;
  SizeMistake given = sized(run, *allocation, element);
  std::vector<CountHint> hints;
  add_peer_hints(*allocation, element.size, hints);
  if (const LaunchRecord* launch = allocation->last_launch()) {
    const ArgumentUse use = use_of_allocation(run, launch->launch, *allocation);
    if (use.end() > allocation->size) {
      hints.push_back({use.end() / element.size, fmt::format("{} reaches {} bytes into it",
                                                             kernel_phrase(run, launch->launch.kernel), use.end())});
    }
  }
  hints.push_back({needed / element.size, fmt::format("{} needs {} bytes", call.place.api, needed)});
  std::erase_if(hints, [&](const CountHint& hint) { return hint.count != allocation->size; });
  return fit(std::move(given), hints);
}

std::optional<SizeMistake> mistake_behind(Run& run, const HostFault& fault) {
  constexpr Address kPage = 4096;
  const Address address = fault.address.address;
  if (!fault.address_known || address % kPage >= 64 || is_pageable(fault.address.kind) || fault.address.freed) {
    return std::nullopt;
  }
  if (fault.address.kind == MemoryKind::Null || is_device_only(fault.address.kind)) return std::nullopt;
  Allocation* allocation = run.allocations.below(address);
  if (!is_users_buffer(allocation) || is_device_only(allocation->kind)) return std::nullopt;
  Element element = declared_element(run, *allocation);
  const std::uint64_t offset = address - allocation->base;
  if (offset < allocation->size || offset >= allocation->size * element.size) return std::nullopt;
  SizeMistake given = sized(run, *allocation, std::move(element));
  // Nothing here tells the count, so the source must show that no sizeof was used.
  if (!given.spelling.reads_as_count()) return std::nullopt;
  return fit(std::move(given), {{allocation->size, {}}});
}

}  // namespace cuvet::rules
