#include "rules/evidence/naming.h"
#include "rules/evidence/overruns.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

using Range = BufferPicture::Range;

class CopyOutOfBounds : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    for (const Side& side : call.sides()) {
      if (side.pointer().freed || side.span() == 0) continue;
      if (side.rows_overlap() && call.rejected()) return blame_pitch(call, side);
      if (side.overruns() && !spans_mappings(call, side)) {
        return blame(call, side, side.room, run_.allocations.find(side.pointer()));
      }
      // Past the end of a device buffer there is nothing for the pointer to resolve to.
      const bool lost = side.pointer().kind == MemoryKind::Unknown || side.pointer().kind == MemoryKind::Reserved;
      if (!lost || !call.rejected() || side.claim == Side::Claim::Host) continue;
      if (Finding* known = repeat(key_of(call.place.stack))) return known;
      Allocation* below = budget_.allows(call.place.stack) ? run_.allocations.below(side.pointer().address) : nullptr;
      if (below != nullptr && side.pointer().address - below->base < below->size * kFarthest) {
        return blame(call, side, {below->base, below->base + below->size, true}, below);
      }
    }
    return nullptr;
  }

  // Mapped ranges can lie back to back, and registered memory is a part of a larger host buffer.
  bool spans_mappings(const Call& call, const Side& side) {
    const Allocation* allocation = run_.allocations.find(side.pointer());
    return allocation != nullptr && !call.rejected() &&
           (allocation->family == Family::Mapped || allocation->family == Family::Registered ||
            allocation->family == Family::Foreign);
  }

  Finding* blame(const Call& call, const Side& side, const Room& room, Allocation* allocation) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    if (Finding* earlier = joined_[call.place.stack]) return earlier;
    if (Finding* earlier = join_overrun(run_, call, side)) return joined_[call.place.stack] = earlier;
    const std::string name = allocation != nullptr && side.pointer().allocation == 0
                                 ? name_of(run_, *allocation)
                                 : buffer_name_of(run_, call.place.call, side.pointer());
    const std::string buffer = code(name, fmt::format("its {}", side.role()));
    const std::uint64_t offset = side.pointer().address - room.begin, span = side.span();
    const std::string_view does = side.written ? "writes" : "reads";
    Finding& finding =
        report(key, call,
               room.exact ? fmt::format("{} {} {}{} of {}, which holds {}", call.place.api, does, counted(span, "byte"),
                                        offset != 0 ? fmt::format(" at offset {}", offset) : "", buffer, room.size())
                          : fmt::format("{} {} {} of {}, more than is left of its stack frame", call.place.api, does,
                                        counted(span, "byte"), buffer));
    finding.fix = fmt::format("{} at most {}, or make the buffer larger", call.as<Copy>() != nullptr ? "copy" : "set",
                              counted(side.bytes_left(), "byte"));
    if (!room.exact) return &finding;

    const Element element =
        allocation != nullptr ? element_of(run_, *allocation) : declared_element(run_, call.place.call, side.pointer());
    if (element.size > 1 && span % element.size == 0) {
      add_note(finding, fmt::format("that is {} {} from index {}, where there are {}", span / element.size,
                                    element.plural(), offset / element.size, room.size() / element.size));
    }
    if (allocation == nullptr) {
      add_note(finding,
               fmt::format("the buffer is in {}, where CUDA does not check", memory_phrase(side.pointer().kind)));
    }
    if (!blame_precedence(run_, allocation, finding)) name_cause(finding, call, side, room, element);
    if (allocation != nullptr)
      note_overrun(run_, *allocation, {&finding, offset, offset + span, 0, {!side.written, side.written}});
    relate(finding, "allocated here", allocation != nullptr ? allocation->made.stack : side.pointer().allocated_at);
    finding.buffer = BufferPicture{name,
                                   std::max<std::uint64_t>(element.size, 1),
                                   {{Range::Kind::Allocated, 0, static_cast<std::int64_t>(room.size())},
                                    {Range::Kind::Copied, static_cast<std::int64_t>(offset),
                                     static_cast<std::int64_t>(offset + std::min(span, kLongestDrawn))}}};
    return &finding;
  }

  static void name_cause(Finding& finding, const Call& call, const Side& side, const Room& room,
                         const Element& element) {
    const std::uint64_t offset = side.pointer().address - room.begin, span = side.span();
    const std::uint64_t as_bytes = element.size > 1 ? offset / element.size : 0;
    if (std::string note = negative_size_note(side.extent.width); !note.empty()) {
      add_note(finding, std::move(note));
      finding.fix = "compute the size in size_t from its first factor on";
    } else if (span >> 32 != 0 && static_cast<std::uint32_t>(span) == room.size()) {
      add_note(finding,
               fmt::format("the buffer's size is {} cut to 32 bits: it overflowed when it was computed", span));
      finding.fix = "compute the allocation's size in size_t from its first factor on";
    } else if (side.region.named && offset != 0 && offset <= 2 && span <= room.size()) {
      add_note(finding, fmt::format("the fourth argument of {} is an offset, and a copy's kind counts as {} there",
                                    call.place.api, offset));
      finding.fix = "leave the kind out, or put an offset of 0 before it";
    } else if (const Side* other = call.opposite(side); other != nullptr && side.extent.rows > 1 &&
                                                        side.region.pitch == other->region.pitch &&
                                                        side.extent.width * side.extent.rows <= room.size()) {
      add_note(finding, fmt::format("both sides are given a pitch of {}, but these rows fit only if they are closer",
                                    side.region.pitch));
      finding.fix = fmt::format("give the {} its own pitch, which is {} if its rows have no padding", side.role(),
                                side.extent.width);
    } else if (as_bytes != 0 && offset % (element.size * element.size) == 0 && as_bytes + span <= room.size() &&
               (as_bytes % span == 0 || as_bytes + span == room.size() || offset > room.size())) {
      add_note(
          finding,
          fmt::format(
              "a byte offset was added to a typed pointer: {} bytes would fit, but adding {} moves it {} x {} bytes",
              as_bytes, as_bytes, as_bytes, element.size));
      finding.fix = fmt::format("add the offset in elements, without {}", element.size_text());
    }
  }

  Finding* blame_pitch(const Call& call, const Side& side) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding = report(key, call,
                              fmt::format("{} is given rows of {} bytes, but a pitch of {} for its {}", call.place.api,
                                          side.extent.width, side.region.pitch, side.role()));
    finding.fix = "give each side its own pitch: the distance from one row to the next, in bytes";
    return &finding;
  }

  // As far as a byte offset added to a pointer to the widest built-in type can lead.
  static constexpr std::uint64_t kFarthest = 16;
  static constexpr std::uint64_t kLongestDrawn = std::uint64_t{1} << 48;
  std::unordered_map<StackId, Finding*> joined_;  // copies that are part of an earlier overrun
  Budget budget_;
};

}  // namespace

RuleDefinition copy_out_of_bounds() {
  return {"A copy or memset overruns a buffer", Stage::Misuse, make<CopyOutOfBounds>};
}

}  // namespace cuvet::rules
