#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class UninitializedRead : public Rule {
  using Rule::Rule;

  Finding* explain_access(const BadAccess& access) override {
    if (access.kind != Violation::Kind::Uninitialized) return nullptr;
    const Allocation* allocation = run_.allocations.find(access.address);
    if (allocation != nullptr && allocation->spoiled_for(access.launch) != nullptr) {
      if (access.location.line != 0) {
        rules::relate(
            *allocation->spoiled,
            fmt::format("as a result, {} reads memory that nothing wrote", kernel_phrase(run_, access.kernel)),
            access.location);
      }
      return allocation->spoiled;
    }
    const Key key{allocation != nullptr ? log_.line_of(allocation->made.stack) : 0, access.kernel};
    if (Finding* known = repeat(key, access.count)) return known;

    const std::string name =
        access.launch != nullptr ? name_of(run_, access.launch->place.call, access.address) : access.variable;
    Finding& finding =
        report(key, access,
               fmt::format("{} computes with {} where nothing has written it", kernel_phrase(run_, access.kernel),
                           code(name, "the memory behind " + origin_phrase(run_, access))));
    finding.fix = "write it before the launch, with cudaMemset, cudaMemcpy or a kernel";
    if (allocation == nullptr) return &finding;
    const Element element = element_of(run_, *allocation, access.launch);
    const std::uint64_t size = std::max<std::uint64_t>(element.size, 1), offset = access.address.offset();
    add_note(finding, fmt::format("the index is {} of {}", offset / size, allocation->size / size));
    if (const std::uint64_t pitch = allocation->rows > 1 ? allocation->size / allocation->rows : 0;
        pitch != 0 && offset % pitch >= allocation->row_bytes) {
      add_note(finding, fmt::format("that is in the padding: its rows have {} bytes, and are {} apart",
                                    allocation->row_bytes, pitch));
      finding.fix = "find each row by the pitch, as in (float*)((char*)base + row * pitch)";
    }
    if (may_be_padding(access, *allocation)) {
      finding.severity = Severity::Warning;
      add_note(
          finding,
          "few elements are unwritten, and the kernel treats each by itself: this is harmless if they pad the rows");
    }
    describe_allocation(finding, *allocation);
    finding.buffer = picture_of(*allocation, name, size, offset, access.width);
    return &finding;
  }

  // Small gaps inside what an earlier kernel wrote, read by a kernel that mixes no elements.
  bool may_be_padding(const BadAccess& access, const Allocation& allocation) {
    constexpr std::uint64_t kSmallShare = 32;
    const std::uint64_t bytes = access.count * access.width, offset = access.address.offset();
    if (access.launch == nullptr || allocation.untouched_by_kernels(access.launch->place.call)) return false;
    if (bytes > allocation.size / kSmallShare || offset < bytes || offset + bytes >= allocation.size) return false;
    const KernelSummary& summary = run_.kernels.summary(access.kernel);
    const auto reads_it = [&](const KernelAccess& other) {
      return other.access == Access::Read &&
             other.argument_offset == static_cast<std::uint32_t>(access.argument_offset);
    };
    const auto mixes = [](const KernelAccess& other) {
      return other.access == Access::Atomic || other.space == Space::DynamicShared;
    };
    return run_.kernel(access.kernel).static_shared == 0 &&
           std::count_if(summary.accesses.begin(), summary.accesses.end(), reads_it) == 1 &&
           std::none_of(summary.accesses.begin(), summary.accesses.end(), mixes);
  }

  Finding* explain_call(const Call& call) override {
    if (call.as<Copy>() == nullptr || call.side_count != 2 || !call.succeeded() || call.captured) return nullptr;
    const Side &to = call.sides().front(), &from = call.sides().back();
    // Transfers that overlap other work are often timed with whatever the buffers hold.
    if (from.pointer().kind != MemoryKind::Device || !is_pageable(to.pointer().kind) || from.span() == 0) {
      return nullptr;
    }
    Allocation* allocation = run_.allocations.find(from.pointer());
    if (allocation == nullptr || !allocation->untouched_by_kernels() || allocation->copied_into(0, allocation->size)) {
      return nullptr;
    }
    if (allocation->spoiled != nullptr || allocation->by_library) return nullptr;
    if (allocation->family != Family::Malloc && allocation->family != Family::Pool) return nullptr;
    if (!budget_.allows(call.place.stack) || !kernels_passed_it_by(*allocation)) return nullptr;

    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding = report(key, call,
                              fmt::format("{} fetches {}, which nothing has written", call.place.api,
                                          code(name_of(run_, call, from), "device memory")));
    add_note(finding, "no copy or memset wrote it, and no kernel was given it");
    describe_allocation(finding, *allocation);
    finding.fix = "fetch the buffer that the kernel wrote, or pass this one to the kernel";
    return &finding;
  }

  // Whether kernels ran since the allocation was made, and none can have reached it by a way that leaves no trace.
  bool kernels_passed_it_by(const Allocation& allocation) {
    if (run_.has_outside_writers) return false;
    if (run_.launches.last_graph().call > allocation.made.call || run_.last_opaque_call > allocation.made.call) {
      return false;
    }
    const auto launches = run_.launches.since(allocation.made.call);
    return !launches.empty() && std::none_of(launches.begin(), launches.end(), [&](const LaunchRecord* record) {
      return may_write_elsewhere(*record) || may_hold_distance(*record, allocation);
    });
  }

  // Through a pointer that it loads, or a shifted one such as `p - 1`, which may lie anywhere.
  bool may_write_elsewhere(const LaunchRecord& record) {
    const KernelSummary& summary = run_.kernels.summary(record.launch.kernel);
    return !summary.complete ||
           std::any_of(summary.accesses.begin(), summary.accesses.end(), [&](const KernelAccess& access) {
             if (access.access == Access::Read || access.space != Space::Global || !access.variable.empty())
               return false;
             const Pointer pointer = record.pointer_at(access.argument_offset);
             return !access.hops.empty() || pointer.allocation == 0 || pointer.offset() != 0;
           });
  }

  // An integer may hold the distance from another buffer to this one, in bytes or in elements.
  bool may_hold_distance(const LaunchRecord& record, const Allocation& allocation) {
    for (const Parameter& parameter : run_.kernel(record.launch.kernel).parameters) {
      const Pointer value = record.pointer_at(parameter.offset);
      if (parameter.size < sizeof(Address) || value.allocation != 0 || value.address == 0) continue;
      for (const Word& word : record.launch.words) {
        for (const std::uint64_t scale : {1, 2, 4, 8, 16}) {
          if (word.value.address + value.address * scale - allocation.base < allocation.size) return true;
        }
      }
    }
    return false;
  }

  void describe_allocation(Finding& finding, const Allocation& allocation) {
    relate(finding, fmt::format("{} does not clear the memory that it returns here", allocation.made.api),
           allocation.made.stack);
    if (!allocation.traffic || !allocation.traffic->last_fill.place) return;
    const Transfer& fill = allocation.traffic->last_fill;
    if (fill.bytes < allocation.size) {
      relate(finding, fmt::format("this writes only {} of its {} bytes", fill.bytes, allocation.size),
             fill.place.stack);
    }
  }

  static BufferPicture picture_of(const Allocation& allocation, const std::string& name, std::uint64_t element_size,
                                  std::uint64_t offset, std::uint64_t width) {
    using Kind = BufferPicture::Range::Kind;
    BufferPicture picture{name, element_size, {}};
    const auto add = [&](Kind kind, std::uint64_t begin, std::uint64_t end) {
      picture.ranges.push_back({kind, static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end)});
    };
    add(Kind::Allocated, 0, allocation.size);
    if (allocation.traffic) {
      for (const auto& [begin, end] : allocation.traffic->written) add(Kind::Copied, begin, end);
    }
    add(Kind::Accessed, offset, offset + width);
    return picture;
  }

  Budget budget_;
};

}  // namespace

RuleDefinition uninitialized_read() {
  return {"Device memory that nothing wrote is read", Stage::Symptom, make<UninitializedRead>};
}

}  // namespace cuvet::rules
