#include "rules/sizes/size_mistake.h"

#include <algorithm>
#include <charconv>

#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;
using Source = CountHint::Source;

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
  if (given.bytes != sizeof(Address) && !(given.bytes == kVectorBytes && hint.source == Source::Buffer)) return false;
  const SizeSpelling& spelling = given.spelling;
  if (spelling.text.empty()) {
    return given.element.size > given.bytes || (given.element.size < given.bytes && hint.count > given.bytes);
  }
  if (spelling.sizeofs.size() != 1 || !spelling.factors.empty()) return false;
  const SizeSpelling::Sizeof& used = spelling.sizeofs.front();
  return used.operand.ends_with('*') || (used.size == 0 && !used.operand.starts_with('*'));
}

// Whether the size is `n + k * sizeof(T)`, where `count` is n + k, or the same with a minus.
bool scales_one_term(const SizeMistake& given, std::uint64_t count) {
  const SizeSpelling& spelling = given.spelling;
  if (spelling.sizeofs.size() != 1 || spelling.factors.size() != 1) return false;
  const std::string& sum = spelling.factors.front();
  const std::size_t product = sum.find("*sizeof"), sign = sum.find_last_of("+-", product);
  if (product == std::string::npos || sign == std::string::npos) return false;
  std::uint64_t term = 0;
  if (std::from_chars(&sum[sign + 1], &sum[product], term).ptr != &sum[product]) return false;
  const std::uint64_t excess = term * (given.element.size - 1);
  return given.bytes == (sum[sign] == '+' ? count + excess : count - excess);
}

}  // namespace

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
                     Source::Buffer});
  }
}

std::vector<CountHint> launch_hints(Run& run, const Launch& launch) {
  const std::string kernel = kernel_phrase(run, launch.kernel);
  const Integers values = integer_arguments(run, launch);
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
  for (CountHint& hint : hints) hint.source = Source::Arguments;
  const std::uint64_t blocks = volume(launch.grid), threads = volume(launch.block);
  hints.push_back({blocks * threads, fmt::format("{} runs {}", kernel, counted(blocks * threads, "thread"))});
  hints.push_back({threads, fmt::format("each block of {} has {}", kernel, counted(threads, "thread"))});
  hints.push_back({blocks, fmt::format("{} runs {}", kernel, counted(blocks, "block"))});
  return hints;
}

bool is_given(const std::vector<CountHint>& hints, std::uint64_t count) {
  return std::any_of(hints.begin(), hints.end(),
                     [&](const CountHint& hint) { return hint.count == count && hint.source == Source::Arguments; });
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
    if (scales_one_term(given, count)) return Kind::OneTerm;
    if (is_sizeof_pointer(given, hint)) return Kind::Pointer;
    if (given.bytes % count == 0 && spelling_allows(given, given.bytes / count)) return Kind::Sizeof;
    return std::nullopt;
  };
  // The commonest mistake wins over a rarer one that another hint would allow.
  for (const Kind kind : {Kind::Count, Kind::OneTerm, Kind::Pointer, Kind::Sizeof}) {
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

}  // namespace cuvet::rules
