#include "rules/sizes/size_rule.h"

#include <algorithm>

#include "rules/evidence/wording.h"
#include "rules/sizes/host_symptoms.h"
#include "rules/sizes/kernel_symptoms.h"

namespace cuvet::rules {
namespace {

using Sizes = SizeMistake::Sizes;
using Range = BufferPicture::Range;

constexpr std::size_t kMostMissingParts = 64;
constexpr std::uint64_t kUnfilled = std::uint64_t{1}
                                    << 63;  // keeps the budgets of unfilled parts apart from those of overruns
constexpr std::size_t kMostPlaces = 8;      // that one finding stands for, besides its own

BufferPicture picture_of(const SizeMistake& mistake) {
  const auto given = static_cast<std::int64_t>(mistake.bytes), intended = static_cast<std::int64_t>(mistake.intended());
  BufferPicture picture{mistake.name, mistake.element.size, {}};
  if (mistake.sizes == Sizes::Transfer) {
    picture.ranges = {{Range::Kind::Allocated, 0, intended}, {Range::Kind::Copied, 0, given}};
  } else {
    picture.ranges = {{Range::Kind::Allocated, 0, given}, {Range::Kind::Intended, 0, intended}};
  }
  return picture;
}

bool is_drawn(const Finding& finding, Range::Kind kind) {
  return !finding.buffer || std::any_of(finding.buffer->ranges.begin(), finding.buffer->ranges.end(),
                                        [&](const Range& range) { return range.kind == kind; });
}

// Only the first range of each kind.
void draw(Finding& finding, Range::Kind kind, std::uint64_t begin, std::uint64_t bytes) {
  if (finding.buffer && !is_drawn(finding, kind)) {
    finding.buffer->ranges.push_back(
        {kind, static_cast<std::int64_t>(begin), static_cast<std::int64_t>(begin + bytes)});
  }
}

std::string shortfall(const SizeMistake& mistake) {
  const std::uint64_t covered = mistake.bytes / mistake.element.size;
  const std::string_view does = mistake.sizes == Sizes::Transfer ? "covers" : "holds";
  const std::string amount = covered > mistake.count
                                 ? fmt::format("{} elements where there are {}", covered, mistake.count)
                             : covered == 0 ? std::string("less than one element")
                                            : fmt::format("{} of the {} elements", covered, mistake.count);
  if (mistake.element.evidence.empty()) return fmt::format("this {} {}", does, amount);
  return fmt::format("{}, so this {} {}", mistake.element.evidence, does, amount);
}

}  // namespace

SizeRule::SizeRule(const Setup& setup)
    : Rule(setup), short_transfers_(setup.run, [this](const ShortTransfers::Verdict& verdict) -> Finding* {
        Finding* finding = blame(verdict.mistake);
        if (finding == nullptr) return nullptr;
        verdict.allocation->spoiled = finding;
        if (verdict.location == Location{}) {
          add_note(*finding, "as a result, " + verdict.consequence);
        } else {
          rules::relate(*finding, "as a result, " + verdict.consequence, verdict.location);
        }
        return finding;
      }) {}

Finding* SizeRule::explain_call(const Call& call) {
  for (const Side& side : call.sides()) {
    if (Finding* finding = call.rejected() ? explain_stray(call, side) : nullptr) {
      if (finding->count == 1) {
        relate(*finding, fmt::format("as a result, {} is given a pointer past its end", call.place.api),
               call.place.stack);
      }
      return finding;
    }
    if ((!side.overruns() && !side.rows_overlap()) || side.pointer().freed) continue;
    const Allocation* allocation = run_.allocations.find(side.pointer());
    Finding* finding = allocation != nullptr ? allocation->undersized : nullptr;
    if (finding == nullptr) finding = repeat(key_of(call.place.stack));
    if (finding == nullptr && budget_.allows(call.place.stack)) finding = blame(mistake_behind(run_, call, side));
    if (finding == nullptr && allocation != nullptr) finding = repeat(key_of(allocation->made.stack));
    if (finding == nullptr) continue;
    const std::string consequence = call.rejected()
                                        ? "as a result, " + outcome_of(call)
                                        : fmt::format("as a result, {} {} past the end of its {}", call.place.api,
                                                      side.written ? "writes" : "reads", side.role());
    draw(*finding, Range::Kind::Copied, side.pointer().address - side.room.begin, side.span());
    if (locate(call.place.stack) == finding->location && finding->time_ns == call.place.time_ns) {
      add_note(*finding, consequence);
    } else if (finding->count == 1) {
      relate(*finding, consequence, call.place.stack);
    }
    return finding;
  }
  return nullptr;
}

Finding* SizeRule::explain_access(const BadAccess& access) {
  if (access.kind == Violation::Kind::Uninitialized) return explain_unfilled(access);
  if (Finding* finding = access.space == Space::Global ? cause_of_stray(access.origin) : nullptr) return finding;
  if (access.kind != Violation::Kind::OutOfBounds) return nullptr;
  const Allocation* allocation = access.space == Space::Global ? run_.allocations.find(access.origin) : nullptr;
  Finding* finding = allocation != nullptr ? allocation->undersized : nullptr;
  if (finding == nullptr && access.space == Space::DynamicShared && access.launch != nullptr) {
    finding = find(key_of(access.launch->place.stack));
  }
  const StackId sized_at = allocation != nullptr ? allocation->made.stack : 0;
  if (finding == nullptr && budget_.allows((std::uint64_t{access.kernel} << 32) + sized_at)) {
    finding = blame_with_siblings(access);
  }
  if (finding == nullptr && allocation != nullptr) finding = repeat(key_of(sized_at));
  if (finding == nullptr) return nullptr;

  if (!is_drawn(*finding, Range::Kind::Accessed)) {
    const bool direct = access.from_argument() && !access.loaded;
    const std::uint64_t reach = direct ? use_of_argument(run_, access.launch->launch, access.argument_offset).end() : 0;
    const bool reaches = reach > static_cast<std::uint64_t>(access.offset());
    draw(*finding, Range::Kind::Accessed, reaches ? access.origin.offset() : access.offset(),
         reaches ? reach : access.width);
  }

  const std::string consequence =
      fmt::format("as a result, {} {} past its end", kernel_phrase(run_, access.kernel), verb(access.access));
  rules::relate(*finding, consequence, place_in_kernel(access.location, access.launch));
  return finding;
}

Finding* SizeRule::explain_unfilled(const BadAccess& access) {
  Allocation* allocation = run_.allocations.find(access.address);
  if (allocation == nullptr || allocation->spoiled != nullptr || !budget_.allows(kUnfilled + allocation->made.stack)) {
    return nullptr;
  }
  if (Finding* finding = short_transfers_.explain(access)) return finding;
  allocation->spoiled = blame(mistake_behind_gap(run_, access));
  if (allocation->spoiled != nullptr) {
    rules::relate(*allocation->spoiled,
                  fmt::format("as a result, {} reads the part that was left out", kernel_phrase(run_, access.kernel)),
                  access.location);
  }
  return allocation->spoiled;
}

Finding* SizeRule::explain_stray(const Call& call, const Side& side) {
  if (Finding* finding = cause_of_stray(side.pointer())) return finding;
  const MemoryKind kind = side.pointer().kind;
  const bool past_a_buffer =
      side.room ? side.bytes_left() == 0 : kind == MemoryKind::Unknown || kind == MemoryKind::Reserved;
  return past_a_buffer && budget_.allows(call.place.stack) ? blame(mistake_behind_stray(run_, call, side)) : nullptr;
}

// A pointer into the part of a buffer that was never allocated lands in a neighbour, or nowhere.
Finding* SizeRule::cause_of_stray(const Pointer& pointer) const {
  if (pointer.base != 0 && pointer.offset() == 0) return nullptr;
  for (const MissingPart& part : missing_parts_) {
    if (pointer.address >= part.begin && pointer.address < part.end) return part.cause;
  }
  return nullptr;
}

// Buffers that one function gave one size share a mistake, and it is reported at the first of them.
Finding* SizeRule::blame_with_siblings(const BadAccess& access) {
  const std::optional<SizeMistake> mistake = mistake_behind(run_, access);
  if (!mistake || !takes(*mistake) || mistake->allocation == nullptr) return blame(mistake);

  std::map<AllocationId, SizeMistake> siblings{{mistake->allocation->id, *mistake}};
  for (const Word& word : access.launch->launch.words) {
    Allocation* other = run_.allocations.find(word.value);
    if (other == nullptr || other->size != mistake->allocation->size || other->undersized != nullptr) continue;
    if (other->by_library || locate(other->made.stack).function != locate(mistake->place.stack).function) continue;
    SizeMistake sibling = *mistake;
    sibling.place = other->made;
    sibling.allocation = other;
    sibling.name = name_of(run_, *other);
    sibling.element = element_of(run_, *other, access.launch);
    const ArgumentUse use = use_of_argument(run_, access.launch->launch, word.offset);
    if (sibling.element.size != mistake->element.size || (use.bounded() && use.end() <= other->size)) continue;
    if (spell_size(run_, other->made).text == mistake->spelling.text) {
      siblings.try_emplace(other->id, std::move(sibling));
    }
  }
  Finding* finding = blame(siblings.begin()->second);
  for (auto& [id, sibling] : siblings) adopt(*finding, sibling);
  return finding;
}

Finding* SizeRule::explain_host_fault(const HostFault& fault, const Call* /*inside*/) {
  Finding* finding = blame(mistake_behind(run_, fault));
  if (finding != nullptr) relate(*finding, "as a result, the host runs past its end and crashes", fault.stack);
  return finding;
}

void SizeRule::observe(const Call& call) {
  short_transfers_.observe(call);
  if (spreads_.empty()) return;
  for (const Side& side : call.sides()) {
    const Allocation* allocation = run_.allocations.find(side.pointer());
    if (allocation != nullptr && allocation->undersized != nullptr && side.span() == allocation->size) {
      spread(*allocation->undersized, call.place);
    }
  }
}

Finding* SizeRule::blame(const std::optional<SizeMistake>& mistake) {
  if (!mistake || !takes(*mistake)) return nullptr;
  const Key key = key_of(mistake->place.stack);
  // One variable that sizes several calls is one mistake.
  const Location location = locate(mistake->place.stack);
  const Key same_size{log_.line_of(Location{.file = location.file, .function = location.function}), mistake->bytes,
                      mistake->intended()};
  Finding* finding = repeat(key);
  if (Finding* sibling = find(same_size);
      finding == nullptr && sibling != nullptr && spreads_[sibling].places < kMostPlaces) {
    finding = sibling;
  }
  if (finding == nullptr) finding = &describe(key, *mistake);
  log_.alias(same_size, *finding);
  spread(*finding, mistake->place);
  if (mistake->allocation != nullptr) adopt(*finding, *mistake);
  return finding;
}

Finding& SizeRule::describe(const Key& key, const SizeMistake& mistake) {
  Finding& finding = report(key, mistake.place, message(mistake));
  add_note(finding, shortfall(mistake));
  add_note(finding, mistake.evidence);
  finding.buffer = picture_of(mistake);
  finding.fix = spreads_[&finding].remedy = remedy(mistake);
  if (mistake.spelling.computed_at && *mistake.spelling.computed_at != finding.location) {
    rules::relate(finding, fmt::format("`{}` is set here", mistake.spelling.text), *mistake.spelling.computed_at);
  }
  return finding;
}

void SizeRule::adopt(Finding& finding, const SizeMistake& mistake) {
  Allocation& allocation = *mistake.allocation;
  if (allocation.undersized != nullptr) return;
  if (missing_parts_.size() == kMostMissingParts) missing_parts_.pop_front();
  missing_parts_.push_back({allocation.base + allocation.size, allocation.base + mistake.intended(), &finding});
  allocation.undersized = allocation.spoiled = &finding;
  spread(finding, allocation.made);
  if (!allocation.traffic) return;
  for (const Transfer* transfer : {&allocation.traffic->last_fill, &allocation.traffic->last_read}) {
    if (!transfer->place || transfer->bytes != allocation.size) continue;
    spread(finding, transfer->place);
    draw(finding, Range::Kind::Copied, 0, transfer->bytes);
  }
}

void SizeRule::spread(Finding& finding, const Place& place) {
  const auto known = spreads_.find(&finding);
  if (known == spreads_.end() || known->second.places >= kMostPlaces) return;
  const Key key = key_of(place.stack);
  if (find(key) != nullptr) return;
  log_.alias(key, finding);
  ++known->second.places;
  const Location location = locate(place.stack);
  if (location.line == 0) return;
  rules::relate(finding, "the same size is used here", location);
  if (location.file != finding.location.file) return;

  Spread& others = known->second;
  others.lines.insert(location.line);
  std::vector<std::string> lines;
  lines.reserve(others.lines.size());
  for (const std::uint32_t line : others.lines) lines.push_back(std::to_string(line));
  finding.fix = fmt::format("{}, here and at line{} {}", others.remedy, lines.size() > 1 ? "s" : "", listed(lines));
}

}  // namespace cuvet::rules
