#include "rules/evidence/prediction.h"

#include <algorithm>
#include <cstring>

#include "rules/evidence/naming.h"

namespace cuvet::rules {
namespace {

using Kind = Violation::Kind;
using Source = BadAccess::Source;

bool is_unusable(const Pointer& pointer) { return pointer.freed || is_pageable(pointer.kind); }

// The pointer that a hop loads. Among the elements of an array, an unusable one is preferred.
std::optional<Pointer> load(Run& run, const LaunchRecord& record, const Pointer& from, const Hop& hop) {
  const Allocation* allocation = run.allocations.find(from);
  if (allocation == nullptr || !is_device_only(allocation->kind) || from.freed) return std::nullopt;
  const std::uint64_t slot = from.offset() + hop.offset;
  std::optional<Pointer> loaded;
  if (allocation->traffic) {
    for (const auto& [offset, crossing] : allocation->traffic->pointers) {
      const bool matches = hop.stride == 0 ? offset == slot : offset >= slot && (offset - slot) % hop.stride == 0;
      if (matches && (!loaded || (!is_unusable(*loaded) && is_unusable(crossing.value)))) loaded = crossing.value;
    }
  }
  const bool unset =
      allocation->untouched_by_kernels(record.place.call) && !allocation->copied_into(slot, slot + sizeof(Address));
  return unset ? Pointer{} : loaded;
}

// A pointer in device memory is known only as long as no kernel can have replaced it.
bool may_patch_pointers(Run& run, const LaunchRecord& record, const KernelAccess& access) {
  const Allocation* holder = run.allocations.find(record.pointer_at(access.argument_offset));
  return holder == nullptr || !holder->untouched_by_kernels(record.place.call) ||
         use_of_argument(run, record.launch, access.argument_offset).writes;
}

// `a + (b - a)` lies in b, and is correct.
bool may_be_distance(Run& run, const Launch& launch, const Pointer& origin, Address last) {
  const Allocation* other = run.allocations.below(last);
  if (other == nullptr || other->id == origin.allocation || last - other->base >= other->size) return false;
  const auto& parameters = run.kernel(launch.kernel).parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
    std::uint64_t value = 0;
    if (parameter.size != sizeof value || parameter.offset + sizeof value > launch.arguments.size()) return false;
    std::memcpy(&value, &launch.arguments[parameter.offset], sizeof value);
    return value >= origin.size && value <= last - origin.base;
  });
}

std::optional<Kind> fault_of_pointer(const Pointer& origin, bool loaded, Source source) {
  if (origin.freed) return origin.offset() == 0 ? std::optional(Kind::Freed) : std::nullopt;
  if (is_pageable(origin.kind) || origin.kind == MemoryKind::Null) return Kind::NotDeviceMemory;
  // A shifted pointer such as `p - 1` resolves to nothing too, so this takes a fault.
  const bool unset = loaded && origin.address == 0;
  if (origin.kind == MemoryKind::Unknown && (unset || source == Source::Fault)) return Kind::NotDeviceMemory;
  return std::nullopt;
}

// Fills in `kind` and `address` if the access is bad.
bool judge(Run& run, const KernelAccess& access, const Reach& reach, BadAccess& bad) {
  const Pointer& origin = bad.origin;
  bad.address = origin;
  bad.address.address += reach.begin.value_or(access.place.offset);
  if (access.space == Space::Global) {
    if (const auto kind = fault_of_pointer(origin, bad.loaded, bad.source)) {
      bad.kind = *kind;
      bad.dropped = !(is_pageable(origin.kind) && run.device.limits.reads_pageable_memory);
      return true;
    }
    if (origin.allocation == 0) return false;
    if (access.width != 0 && reach.begin && bad.address.address % access.width != 0) {
      bad.kind = Kind::Misaligned;
      return true;
    }
  }
  if (!reach.executed || !reach.begin || !reach.end) return false;
  const Address limit = origin.base + origin.size;
  const Address end = origin.address + *reach.end;
  const bool starts_inside = bad.address.address >= origin.base && bad.address.address < limit;
  if (*reach.end <= 0 || end <= limit) return false;
  if (access.space == Space::Global && (!starts_inside || may_be_distance(run, bad.launch->launch, origin, end - 1))) {
    return false;
  }
  bad.kind = Kind::OutOfBounds;
  bad.address.address = end - access.width;
  return true;
}

void add_from_code(Run& run, LaunchRecord& record, Source source, std::vector<BadAccess>& found) {
  const KernelSummary& summary = run.kernels.summary(record.launch.kernel);
  for (std::size_t i = 0; i < summary.accesses.size(); ++i) {
    const KernelAccess& access = summary.accesses[i];
    const Reach reach = run.kernels.reach(record.launch, i);
    if (reach.never || (source == Source::Prediction && !reach.executed)) continue;
    const bool global = access.space != Space::DynamicShared;
    const auto origin = global ? target_of(run, record, access) : Pointer{.size = record.launch.dynamic_shared};
    if (!origin) continue;
    if (source == Source::Prediction && !access.hops.empty() && may_patch_pointers(run, record, access)) continue;
    BadAccess bad{
        {.kernel = record.launch.kernel,
         .site = static_cast<std::uint32_t>(i),
         .access = access.access,
         .space = access.space,
         .width = access.width,
         .origin = *origin,
         .argument_offset = global && access.variable.empty() ? static_cast<std::int32_t>(access.argument_offset) : -1,
         .loaded = !access.hops.empty(),
         .variable = variable_name(access.variable)},
        source,
        &record,
        access.location};
    if (judge(run, access, reach, bad)) found.push_back(std::move(bad));
  }
}

// With no code to go by, any pointer that a kernel was given may have been followed.
void add_from_arguments(Run& run, LaunchRecord& record, std::vector<BadAccess>& found) {
  const KernelSeen& kernel = run.kernel(record.launch.kernel);
  const auto add = [&](Kind kind, const Pointer& origin, std::uint64_t offset, bool loaded) {
    found.push_back({{.kind = kind,
                      .kernel = kernel.id,
                      .address = origin,
                      .origin = origin,
                      .argument_offset = static_cast<std::int32_t>(offset),
                      .loaded = loaded},
                     Source::Arguments,
                     &record,
                     {}});
  };
  for (const Word& word : record.launch.words) {
    // A library's parameter structs hold stale bytes.
    if (kernel.status == KernelStatus::Library && !argument_at(run, kernel.id, word.offset).whole) continue;
    if (is_unusable(word.value)) {
      add(word.value.freed ? Kind::Freed : Kind::NotDeviceMemory, word.value, word.offset, false);
    }
    const Allocation* allocation = run.allocations.find(word.value);
    if (allocation == nullptr || !allocation->traffic) continue;
    const auto& pointers = allocation->traffic->pointers;
    const auto stray = std::find_if(pointers.begin(), pointers.end(),
                                    [](const auto& slot) { return is_pageable(slot.second.value.kind); });
    if (stray != pointers.end()) add(Kind::NotDeviceMemory, stray->second.value, word.offset, true);

    const Element element = element_of(run, *allocation, &record);
    if (element.size > 1 && allocation->traffic->last_fill.peer_room.size() == allocation->size * element.size) {
      add(Kind::OutOfBounds, word.value, word.offset, false);
      found.back().address.address = allocation->base + allocation->size;
    }
  }
}

void add_null_arguments(Run& run, LaunchRecord& record, std::vector<BadAccess>& found) {
  const KernelSeen& kernel = run.kernel(record.launch.kernel);
  for (const Parameter& parameter : kernel.parameters) {
    const Type* type = argument_at(run, kernel.id, parameter.offset).type;
    const Pointer pointer = record.pointer_at(parameter.offset);
    if (type == nullptr || type->kind != Type::Kind::Pointer || pointer.kind != MemoryKind::Null) continue;
    found.push_back({{.kind = Kind::NotDeviceMemory,
                      .kernel = kernel.id,
                      .address = pointer,
                      .origin = pointer,
                      .argument_offset = static_cast<std::int32_t>(parameter.offset)},
                     Source::Arguments,
                     &record,
                     {}});
  }
}

}  // namespace

std::optional<Pointer> target_of(Run& run, const LaunchRecord& record, const KernelAccess& access) {
  if (!access.variable.empty()) {
    const Allocation* symbol = run.allocations.symbol_named(access.variable);
    return symbol != nullptr ? std::optional(symbol->start()) : std::nullopt;
  }
  std::optional<Pointer> pointer = record.pointer_at(access.argument_offset);
  for (const Hop& hop : access.hops) {
    if (pointer) pointer = load(run, record, *pointer, hop);
  }
  return pointer;
}

std::vector<BadAccess> certain_accesses(Run& run, LaunchRecord& record) {
  std::vector<BadAccess> found;
  add_from_code(run, record, Source::Prediction, found);
  return found;
}

std::vector<BadAccess> accesses_behind_fault(Run& run, std::span<LaunchRecord* const> suspects, std::int32_t error) {
  std::vector<BadAccess> found;
  const auto keep_fitting = [&] {
    std::erase_if(found, [&](const BadAccess& access) {
      const bool tolerated = is_pageable(access.origin.kind) && run.device.limits.reads_pageable_memory;
      // A pointer that is garbage, or that was read from past the end, is usually misaligned as well.
      const bool garbage = access.kind == Kind::OutOfBounds || access.origin.kind == MemoryKind::Unknown;
      return tolerated || (!garbage && (access.kind == Kind::Misaligned) != (error == kMisalignedAddress));
    });
  };
  // A checked kernel would have reported the access itself.
  std::vector<LaunchRecord*> unchecked, unread;
  for (LaunchRecord* suspect : suspects) {
    if (run.kernel(suspect->launch.kernel).status == KernelStatus::Checked) continue;
    unchecked.push_back(suspect);
    if (!run.kernels.summary(suspect->launch.kernel).complete) unread.push_back(suspect);
  }
  for (LaunchRecord* suspect : unchecked) add_from_code(run, *suspect, Source::Fault, found);
  keep_fitting();
  if (!found.empty()) return found;

  for (LaunchRecord* suspect : unread) add_from_arguments(run, *suspect, found);
  // Optional buffers are null in correct programs, so this needs a single suspect, or an allocation that failed.
  if (found.empty() && (suspects.size() == 1 || run.failed_allocation)) {
    for (LaunchRecord* suspect : unread) {
      if (run.kernel(suspect->launch.kernel).status != KernelStatus::Library) add_null_arguments(run, *suspect, found);
    }
  }
  keep_fitting();
  return found;
}

}  // namespace cuvet::rules
