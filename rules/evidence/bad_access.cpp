#include "rules/evidence/bad_access.h"

#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

bool is_wild(const BadAccess& access) { return access.loaded && access.is_stray() && !is_pageable(access.origin.kind); }

std::string position(const Dim3& at) {
  return at.y == 0 && at.z == 0 ? std::to_string(at.x) : fmt::format("({}, {}, {})", at.x, at.y, at.z);
}

template <typename Selects>
ArgumentUse use_of(Run& run, const Launch& launch, Selects selects) {
  const KernelSummary& summary = run.kernels.summary(launch.kernel);
  ArgumentUse use{.known = summary.has_ptx, .reads_bounded = summary.complete, .writes_bounded = summary.complete};
  for (std::size_t i = 0; i < summary.accesses.size(); ++i) {
    const KernelAccess& access = summary.accesses[i];
    if (!access.hops.empty() || !selects(access)) continue;
    const Reach reach = run.kernels.reach(launch, i);
    if (reach.never) continue;
    use.element_width = access.element_width;
    const bool certain = reach.executed && reach.end;
    const auto end = static_cast<std::uint64_t>(certain ? std::max<std::int64_t>(reach.end.value_or(0), 0) : 0);
    if (access.access != Access::Write) {
      use.reads = true;
      use.read_end = std::max(use.read_end, end);
      use.reads_bounded = use.reads_bounded && certain;
    }
    if (access.access != Access::Read) {
      use.writes = true;
      if (certain && reach.begin >= 0)
        use.write_begin = std::min<std::uint64_t>(use.write_begin, reach.begin.value_or(0));
      use.write_end = std::max(use.write_end, end);
      use.writes_bounded = use.writes_bounded && certain;
    }
  }
  return use;
}

bool may_yield_index(Run& run, const BadAccess& read) {
  const auto& accesses = run.kernels.summary(read.kernel).accesses;
  return read.kind == Violation::Kind::Uninitialized &&
         std::any_of(accesses.begin(), accesses.end(), [&](const KernelAccess& access) {
           return access.argument_offset == static_cast<std::uint32_t>(read.argument_offset) &&
                  access.access != Access::Write && access.value != ValueKind::Float;
         });
}

}  // namespace

BadAccess observed_access(Run& run, const Violation& violation) {
  BadAccess access{violation};
  access.variable = variable_name(violation.variable);
  access.launch = run.launches.behind(violation);
  access.location = {.file = violation.file,
                     .line = violation.line,
                     .function = run.kernels.summary(violation.kernel).name,
                     .owner = violation.file.empty() ? Owner::User : run.program.owner_of(violation.file)};
  return access;
}

bool has_index_from_data(Run& run, const BadAccess& access) {
  if (access.kind != Violation::Kind::OutOfBounds || access.launch == nullptr) return false;
  if (access.space != Space::Global || !access.from_argument() || access.loaded) {
    // Nothing is worked out about these, but a slip in an index stays close to the array.
    return static_cast<std::uint64_t>(std::abs(access.offset())) > 16 * access.origin.size && access.origin.size != 0;
  }
  const ArgumentUse use = use_of_argument(run, access.launch->launch, access.argument_offset);
  return !use.bounded() && access.origin.offset() + use.end() <= access.origin.size;
}

bool follows_from(const BadAccess& access, const BadAccess& earlier) {
  if (access.kernel != earlier.kernel) return false;
  if (access.garbage_index) return earlier.kind == Violation::Kind::Uninitialized;

  if (access.kind == Violation::Kind::Uninitialized) {
    // An overrun may land in another buffer before anything has written that.
    if (access.address.allocation != access.origin.allocation) return earlier.kind == Violation::Kind::OutOfBounds;
    // A pointer that was never stored is one mistake, told better by where it leads than by its load.
    return is_wild(earlier) && access.width >= sizeof(Address) && access.argument_offset == earlier.argument_offset;
  }
  return is_wild(access) && !is_wild(earlier) && earlier.access != Access::Write && earlier.dropped &&
         earlier.width >= sizeof(Address);
}

void put_causes_first(Run& run, std::vector<BadAccess>& accesses) {
  for (BadAccess& access : accesses) {
    const auto feeds_it = [&](const BadAccess& read) {
      return read.kernel == access.kernel && may_yield_index(run, read);
    };
    access.garbage_index = std::any_of(accesses.begin(), accesses.end(), feeds_it) && has_index_from_data(run, access);
  }
  const auto rank = [](const BadAccess& access) {
    return std::tuple(access.launch != nullptr ? access.launch->place.call : 0, access.garbage_index,
                      access.kind == Violation::Kind::Uninitialized, is_wild(access), access.loaded, access.site);
  };
  std::stable_sort(accesses.begin(), accesses.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
}

std::string witness_of(const BadAccess& access) {
  switch (access.source) {
    case BadAccess::Source::Check:
      if (access.kind == Violation::Kind::OutOfBounds && !access.dropped)
        return "the kernel ran without checks; it left its mark in the guard bytes around the buffer";
      return fmt::format("the first such access is by thread {} of block {}", position(access.thread),
                         position(access.block));
    case BadAccess::Source::Prediction:
      return "the kernel ran without checks; this follows from its code and its arguments";
    case BadAccess::Source::Fault:
    case BadAccess::Source::Arguments:
      break;
  }
  return "the kernel ran without checks; a kernel faulted while this one was unfinished, and this explains it";
}

std::string origin_phrase(Run& run, const BadAccess& access) {
  if (!access.variable.empty()) return code(access.variable);
  if (!access.from_argument()) return access.loaded ? "a pointer loaded from memory" : "a pointer";
  const std::string argument = argument_phrase(run, *access.launch, access.argument_offset);
  return access.loaded ? "a pointer loaded through " + argument : argument;
}

ArgumentUse use_of_argument(Run& run, const Launch& launch, std::uint64_t offset) {
  return use_of(run, launch, [&](const KernelAccess& access) {
    return access.space == Space::Global && access.argument_offset == offset;
  });
}

ArgumentUse use_of_allocation(Run& run, const Launch& launch, const Allocation& allocation) {
  if (allocation.family == Family::Module) {
    const std::string_view name = run.allocations.symbol_name(allocation.id);
    const ArgumentUse use = use_of(run, launch, [&](const KernelAccess& access) { return access.variable == name; });
    if (use.reads || use.writes) return use;
  }
  for (const Word& word : launch.words) {
    if (word.value.address == allocation.base) return use_of_argument(run, launch, word.offset);
  }
  return {};
}

ArgumentUse use_of_dynamic_shared(Run& run, const Launch& launch) {
  return use_of(run, launch, [](const KernelAccess& access) { return access.space == Space::DynamicShared; });
}

}  // namespace cuvet::rules
