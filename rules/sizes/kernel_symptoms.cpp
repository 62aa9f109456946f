#include "rules/sizes/kernel_symptoms.h"

#include <algorithm>

#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;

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
  const Integers arguments = integer_arguments(run, launch);
  const bool told = given.bytes % size == 0 &&
                    (arguments.has(given.bytes / size) || (use.end() != 0 && is_given(hints, given.bytes / size)));
  if (told && (pitched || use.end() == 0 || use.end() % size != 0 || !has(use.end() / size))) return {};
  if (pitched) return hints;

  if (use.end() != 0) {
    hints.push_back({(use.end() + size - 1) / size,
                     fmt::format("{} reaches {} bytes into it", kernel_phrase(run, access.kernel), use.end())});
  }
  if (given.spelling.reads_as_count()) {
    hints.push_back({given.bytes, fmt::format("`{}` has no sizeof in it", given.spelling.text)});
  }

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
    return access.source == BadAccess::Source::Check && access.dropped && needed > given.bytes &&
           access.count * std::max<std::uint64_t>(access.width, size) * 8 < needed - given.bytes;
  });
  return hints;
}

std::optional<SizeMistake> shared_memory_mistake(Run& run, const BadAccess& access) {
  const Launch& launch = access.launch->launch;
  std::uint64_t size = access.width;
  for (const KernelAccess& other : run.kernels.summary(launch.kernel).accesses) {
    if (other.space == Space::DynamicShared && other.element_width > 1) {
      size = std::min<std::uint64_t>(size, other.element_width);
    }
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
  const Integers arguments = integer_arguments(run, launch);
  if (!room.exact || room.size() % allocation.size != 0) return {};
  if (!arguments.has(allocation.size)) return {};
  return {.size = room.size() / allocation.size};
}

// A kernel that is given the buffer's size in bytes, as a count or as its threads, and reaches a multiple of that.
Element element_by_reach(Run& run, const Allocation& allocation, const Launch& launch) {
  const std::uint64_t count = allocation.size, reach = use_of_allocation(run, launch, allocation).end();
  const bool is_count =
      integer_arguments(run, launch).has(count) || volume(launch.grid) * volume(launch.block) == count;
  return is_count && reach % count == 0 ? Element{.size = reach / count} : Element{};
}

// What the host does with the buffer that it fetched all of an allocation into.
HostReads reads_of_result(Run& run, const Allocation& allocation) {
  if (!allocation.traffic || allocation.traffic->last_read.bytes != allocation.size) return {};
  const Transfer& fetch = allocation.traffic->last_read;
  return run.program.reads_after(fetch.place.call, fetch.peer.address, fetch.peer.address + fetch.bytes);
}

// It matches a host buffer that was sized by its type, or that the host reads to its end and no further.
bool is_sized_like_its_peer(Run& run, const Allocation& allocation, const Element& element) {
  if (!allocation.traffic) return false;
  const auto matches = [&](const Transfer& copy) {
    return copy.peer_room.exact && copy.peer_room.size() == allocation.size;
  };
  const auto is_typed = [&](const Transfer& copy) {
    return matches(copy) && (copy.peer.kind == MemoryKind::Stack || copy.peer.kind == MemoryKind::Global ||
                             comes_from_new(run, copy.peer));
  };
  const Transfer& fetch = allocation.traffic->last_read;
  if (is_typed(allocation.traffic->last_fill) || is_typed(fetch)) return true;
  // Without debug information, an array on the stack has no known size.
  if (fetch.peer_room.exact && !matches(fetch)) return false;
  const HostReads reads = reads_of_result(run, allocation);
  return reads.stay_within(allocation.size, element.size) && reads.end + element.size >= allocation.size;
}

}  // namespace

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
  if (element.type == nullptr && direct) {
    if (Element implied = element_by_reach(run, *allocation, launch); implied.size > element.size) element = implied;
  }
  if (!element) element = {.size = overrun.width};
  if (!element) return std::nullopt;

  SizeMistake given = sized(run, *allocation, element);
  if (given.spelling.text.empty() && is_sized_like_its_peer(run, *allocation, element)) return std::nullopt;
  std::vector<CountHint> hints;
  add_peer_hints(*allocation, element.size, hints);
  if (const std::uint64_t read = reads_of_result(run, *allocation).end / element.size; allocation->size - read <= 1) {
    hints.push_back({allocation->size, fmt::format("the host reads {} elements of its copy", allocation->size)});
  }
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

std::optional<SizeMistake> mistake_behind_gap(Run& run, const BadAccess& read) {
  const Allocation* allocation = run.allocations.find(read.address);
  if (allocation == nullptr || read.launch == nullptr) return std::nullopt;
  const Element element = element_of(run, *allocation, read.launch);
  const std::uint64_t offset = read.address.offset();
  const Fill* last = nullptr;
  for (const Fill& fill : run.allocations.recent_fills()) {
    const bool borders = fill.allocation == allocation->id && offset >= fill.offset + fill.bytes &&
                         offset < fill.offset + fill.bytes * element.size;
    if (borders && fill.place.call < read.launch->place.call &&
        (last == nullptr || fill.place.call > last->place.call)) {
      last = &fill;
    }
  }
  if (last == nullptr || last->source_bytes == last->bytes || run.program.made_by_library(last->place.stack))
    return std::nullopt;

  const Integers arguments = integer_arguments(run, read.launch->launch);
  if (arguments.has(last->bytes / element.size) && !arguments.has(last->bytes)) return std::nullopt;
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

}  // namespace cuvet::rules
