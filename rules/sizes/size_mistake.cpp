#include "rules/sizes/size_mistake.h"

#include <algorithm>

#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;

std::uint64_t volume(const Dim3& dim) { return std::uint64_t{dim.x} * dim.y * dim.z; }

// Whether the source allows that each element was taken to be `unit` bytes.
bool spelling_allows(const SizeMistake& given, std::uint64_t unit) {
  const auto& sizeofs = given.spelling.sizeofs;
  // Other ratios are as likely to come from a wrong count.
  const bool common = unit == sizeof(float) || unit == sizeof(Address);
  if (sizeofs.empty()) return unit == 1 || common;
  return std::any_of(sizeofs.begin(), sizeofs.end(), [&](const SizeSpelling::Sizeof& used) {
    return used.size == unit ||
           (used.size == 0 && common && !used.operand.starts_with('*') && !used.operand.ends_with(']'));
  });
}

bool is_sizeof_pointer(const SizeMistake& given, const CountHint& hint) {
  if (given.bytes != sizeof(Address) && !(given.bytes == kVectorBytes && hint.of_other_buffer)) return false;
  const SizeSpelling& spelling = given.spelling;
  if (spelling.text.empty())
    return given.element.size > given.bytes || (given.element.size < given.bytes && hint.count > given.bytes);
  if (spelling.sizeofs.size() != 1 || !spelling.factors.empty()) return false;
  const SizeSpelling::Sizeof& used = spelling.sizeofs.front();
  return used.operand.ends_with('*') || (used.size == 0 && !used.operand.starts_with('*'));
}

SizeMistake sized(Run& run, Allocation& allocation, Element element) {
  return {.place = allocation.made,
          .bytes = allocation.rows > 1 ? allocation.row_bytes : allocation.size,
          .element = std::move(element),
          .name = name_of(run, allocation),
          .spelling = spell_size(run, allocation.made),
          .allocation = &allocation};
}

bool is_users_buffer(const Allocation* allocation) {
  return allocation != nullptr && !allocation->by_library && !allocation->freed && allocation->size != 0 &&
         allocation->family != Family::Module && allocation->family != Family::Foreign;
}

void add_peer_hints(const Allocation& allocation, std::uint64_t element_size, std::vector<CountHint>& hints) {
  if (!allocation.traffic || allocation.rows > 1) return;
  for (const Transfer* transfer : {&allocation.traffic->last_fill, &allocation.traffic->last_read}) {
    const Room& room = transfer->peer_room;
    if (!room.exact || transfer->peer.address != room.begin || room.size() % element_size != 0) continue;
    hints.push_back({room.size() / element_size,
                     fmt::format("the buffer that {} {} holds {} bytes, {} x {}", transfer->place.api,
                                 transfer == &allocation.traffic->last_fill ? "fills it from" : "copies it to",
                                 room.size(), room.size() / element_size, element_size),
                     true});
  }
}

// The hints from a launch that overran `given`, without those that its accesses contradict.
std::vector<CountHint> overrun_hints(Run& run, const BadAccess& access, const SizeMistake& given,
                                     const ArgumentUse& use) {
  const Launch& launch = access.launch->launch;
  const std::uint64_t size = given.element.size;
  std::vector<CountHint> hints = launch_hints(run, launch);
  const bool pitched = given.allocation != nullptr && given.allocation->rows > 1;
  const auto has = [&](std::uint64_t count) {
    return std::any_of(hints.begin(), hints.end(), [&](const CountHint& hint) { return hint.count == count; });
  };

  // A kernel that is told how many elements there really are has a mistake of its own.
  const std::vector<std::uint64_t> arguments = integer_arguments(run, launch);
  const bool told = given.bytes % size == 0 && std::count(arguments.begin(), arguments.end(), given.bytes / size) != 0;
  if (told && (pitched || use.end() == 0 || use.end() % size != 0 || !has(use.end() / size))) return {};
  if (pitched) return hints;

  if (use.end() != 0) {
    hints.push_back({(use.end() + size - 1) / size,
                     fmt::format("{} reaches {} bytes into it", kernel_phrase(run, access.kernel), use.end())});
  }
  if (given.spelling.reads_as_count())
    hints.push_back({given.bytes, fmt::format("`{}` has no sizeof in it", given.spelling.text)});

  for (const std::uint64_t unit : {1, 4, 8}) {
    const std::uint64_t count = given.bytes / unit;
    if (has_a_thread_each(launch, count)) {
      hints.push_back({count, fmt::format("the launch has just enough blocks for {} threads", count)});
    }
  }

  std::erase_if(hints, [&](const CountHint& hint) {
    const std::uint64_t needed = hint.count * size;
    if (use.bounded() && use.end() != 0) return use.end() * 4 < needed * 3 || use.end() > needed * 2;
    // A few stray accesses are a mistake in the index, whatever the sizes happen to be.
    return access.source == BadAccess::Source::Check && needed > given.bytes &&
           access.count * std::max<std::uint64_t>(access.width, size) * 8 < needed - given.bytes;
  });
  return hints;
}

std::optional<SizeMistake> shared_memory_mistake(Run& run, const BadAccess& access) {
  const Launch& launch = access.launch->launch;
  std::uint64_t size = access.width;
  for (const KernelAccess& other : run.kernels.summary(launch.kernel).accesses) {
    if (other.space == Space::DynamicShared && other.element_width > 1)
      size = std::min<std::uint64_t>(size, other.element_width);
  }
  if (size <= 1 || launch.dynamic_shared == 0) return std::nullopt;
  SizeMistake given{
      .sizes = SizeMistake::Sizes::SharedMemory,
      .place = access.launch->place,
      .bytes = launch.dynamic_shared,
      .element = {size, nullptr,
                  fmt::format("{} accesses it in elements of {} bytes", kernel_phrase(run, launch.kernel), size)},
      .name = access.variable,
      .spelling = spell_size(run, access.launch->place)};
  return fit(given, overrun_hints(run, access, given, use_of_dynamic_shared(run, launch)));
}

// With no type to go by, the other buffer's size and the kernel's count still give the element's size.
Element implied_element(Run& run, const Allocation& allocation, const Launch& launch) {
  if (!allocation.traffic) return {};
  const Room& room = allocation.traffic->last_fill.peer_room;
  const std::vector<std::uint64_t> arguments = integer_arguments(run, launch);
  if (!room.exact || room.size() % allocation.size != 0) return {};
  if (std::count(arguments.begin(), arguments.end(), allocation.size) == 0) return {};
  return {.size = room.size() / allocation.size};
}

// With no type in sight, only the sizes of the commonest types are more than a wrong count.
Element element_by_ratio(std::uint64_t needed, std::uint64_t given) {
  for (const std::uint64_t size : {sizeof(float), sizeof(double)}) {
    if (needed == given * size) return {.size = size};
  }
  return {};
}

// It matches a host buffer that was sized by its type.
bool is_sized_like_its_source(Run& run, const Allocation& allocation) {
  if (!allocation.traffic) return false;
  const Transfer& fill = allocation.traffic->last_fill;
  if (!fill.peer_room.exact || fill.peer_room.size() != allocation.size) return false;
  return fill.peer.kind == MemoryKind::Stack || fill.peer.kind == MemoryKind::Global || comes_from_new(run, fill.peer);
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
  const std::vector<std::uint64_t> arguments = integer_arguments(run, launch->launch);
  return std::count(arguments.begin(), arguments.end(), buffer.bytes) == 0 &&
         std::count(arguments.begin(), arguments.end(), buffer.bytes / buffer.element.size) != 0;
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
  const bool spelled = sizeofs.size() == 1 && sizeofs.front().size == mistake.unit();
  // With two-byte elements, twice the size is just as well twice the count.
  if (!spelled && mistake.unit() == size * size && (size > 2 || sizeofs.size() > 1)) {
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

std::vector<CountHint> launch_hints(Run& run, const Launch& launch) {
  const std::string kernel = kernel_phrase(run, launch.kernel);
  const std::vector<std::uint64_t> values = integer_arguments(run, launch);
  std::vector<CountHint> hints;
  hints.reserve(values.size());
  for (const std::uint64_t value : values) hints.push_back({value, fmt::format("{} is given {}", kernel, value)});
  for (std::size_t a = 0; a < values.size(); ++a) {
    for (std::size_t b = a; b < values.size(); ++b) {
      const std::uint64_t area = values[a] * values[b];
      if (values[a] == 1 || values[b] == 1 || area >> 40 != 0) continue;
      hints.push_back({area, fmt::format("{} is given {} x {}", kernel, values[a], values[b])});
      for (std::size_t c = b + 1; c < values.size() && a != b; ++c) {
        if (values[c] == 1 || values[c] >> 20 != 0) continue;
        hints.push_back(
            {area * values[c], fmt::format("{} is given {} x {} x {}", kernel, values[a], values[b], values[c])});
      }
    }
  }
  const std::uint64_t blocks = volume(launch.grid), threads = volume(launch.block);
  hints.push_back({blocks * threads, fmt::format("{} runs {}", kernel, counted(blocks * threads, "thread"))});
  hints.push_back({threads, fmt::format("each block of {} has {}", kernel, counted(threads, "thread"))});
  hints.push_back({blocks, fmt::format("{} runs {}", kernel, counted(blocks, "block"))});
  return hints;
}

bool has_a_thread_each(const Launch& launch, std::uint64_t count) {
  const std::uint64_t threads = volume(launch.grid) * volume(launch.block);
  return count <= threads && threads - count < volume(launch.block) && volume(launch.grid) > 1;
}

std::optional<SizeMistake> fit(SizeMistake given, const std::vector<CountHint>& hints) {
  const auto kind_for = [&](const CountHint& hint) -> std::optional<Kind> {
    const std::uint64_t count = hint.count;
    if (count == 0 || count * given.element.size <= given.bytes) return std::nullopt;
    if (count == given.bytes && given.spelling.sizeofs.empty()) return Kind::Count;
    if (is_sizeof_pointer(given, hint)) return Kind::Pointer;
    if (given.bytes % count == 0 && spelling_allows(given, given.bytes / count)) return Kind::Sizeof;
    return std::nullopt;
  };
  // The commonest mistake wins over a rarer one that another hint would allow.
  for (const Kind kind : {Kind::Count, Kind::Pointer, Kind::Sizeof}) {
    for (const CountHint& hint : hints) {
      if (kind_for(hint) != kind) continue;
      given.kind = kind;
      given.count = hint.count;
      given.evidence = hint.evidence;
      return given;
    }
  }
  return std::nullopt;
}

std::optional<SizeMistake> mistake_behind(Run& run, const BadAccess& overrun) {
  if (overrun.launch == nullptr || overrun.offset() < 0) return std::nullopt;
  if (overrun.space == Space::DynamicShared) return shared_memory_mistake(run, overrun);
  Allocation* allocation = run.allocations.find(overrun.origin);
  if (overrun.space != Space::Global || !is_users_buffer(allocation)) return std::nullopt;

  const Launch& launch = overrun.launch->launch;
  const bool direct = overrun.from_argument() && !overrun.loaded;
  Element element = element_of(run, *allocation, overrun.launch);
  if (element.size <= 1 && direct) element = kernel_element(run, overrun.kernel, overrun.argument_offset);
  if (element.type == nullptr) {
    if (Element implied = implied_element(run, *allocation, launch); implied.size > 1) element = implied;
  }
  if (!element) element = {.size = overrun.width};
  if (!element) return std::nullopt;

  SizeMistake given = sized(run, *allocation, element);
  if (given.spelling.text.empty() && is_sized_like_its_source(run, *allocation)) return std::nullopt;
  std::vector<CountHint> hints;
  add_peer_hints(*allocation, element.size, hints);
  ArgumentUse use;
  if (direct && overrun.origin.offset() == 0) use = use_of_argument(run, launch, overrun.argument_offset);
  for (CountHint& hint : overrun_hints(run, overrun, given, use)) hints.push_back(std::move(hint));
  if (given.bytes < element.size) hints.push_back({1, {}});
  if (given.bytes % element.size != 0 && element.type != nullptr) {
    hints.push_back({given.bytes, fmt::format("{} is not a multiple of {}", given.bytes, element.size)});
  }
  if (allocation->rows == 1) {
    std::erase_if(hints, [&](const CountHint& hint) {
      return static_cast<std::uint64_t>(overrun.offset()) >= hint.count * element.size * 2;
    });
  }
  return fit(std::move(given), hints);
}

std::optional<SizeMistake> mistake_behind(Run& run, const Call& call, const Side& overrun) {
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
    if (use.end() > allocation->size)
      hints.push_back({use.end() / element.size, fmt::format("{} reaches {} bytes into it",
                                                             kernel_phrase(run, launch->launch.kernel), use.end())});
  }
  hints.push_back({needed / element.size, fmt::format("{} needs {} bytes", call.place.api, needed)});
  std::erase_if(hints, [&](const CountHint& hint) { return hint.count != allocation->size; });
  return fit(std::move(given), hints);
}

std::optional<SizeMistake> mistake_behind_gap(Run& run, const BadAccess& read) {
  const Allocation* allocation = run.allocations.find(read.address);
  if (allocation == nullptr || read.launch == nullptr) return std::nullopt;
  const Element element = element_of(run, *allocation, read.launch);
  const std::uint64_t offset = read.address.offset();
  const Fill* last = nullptr;
  for (const Fill& fill : run.allocations.recent_fills()) {
    const bool borders = fill.allocation == allocation->id && offset >= fill.offset + fill.bytes &&
                         offset < fill.offset + fill.bytes * element.size;
    if (borders && fill.place.call < read.launch->place.call && (last == nullptr || fill.place.call > last->place.call))
      last = &fill;
  }
  if (last == nullptr || run.program.made_by_library(last->place.stack)) return std::nullopt;

  const std::vector<std::uint64_t> arguments = integer_arguments(run, read.launch->launch);
  const auto given = [&](std::uint64_t value) { return std::count(arguments.begin(), arguments.end(), value) != 0; };
  if (given(last->bytes / element.size) && !given(last->bytes)) return std::nullopt;
  std::vector<CountHint> hints = launch_hints(run, read.launch->launch);
  hints.insert(hints.begin(),
               {last->source_bytes / element.size, fmt::format("its source holds {} bytes", last->source_bytes)});
  auto mistake = fit({.sizes = SizeMistake::Sizes::Transfer,
                      .place = last->place,
                      .bytes = last->bytes,
                      .element = element,
                      .name = name_of(run, *allocation),
                      .spelling = spell_size(run, last->place)},
                     hints);
  // Half of a buffer is as often a wrong count as a wrong type, unless the source shows the type.
  return mistake && (mistake->kind == Kind::Count || !mistake->spelling.sizeofs.empty()) ? mistake : std::nullopt;
}

std::optional<SizeMistake> mistake_behind(Run& run, const HostFault& fault) {
  constexpr Address kPage = 4096;
  const Address address = fault.address.address;
  if (!fault.address_known || address % kPage >= 64 || is_pageable(fault.address.kind) || fault.address.freed)
    return std::nullopt;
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
