#include "rules/sizes/short_transfers.h"

#include <algorithm>

#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

constexpr std::uint64_t kFewestElements = 10;
constexpr std::uint64_t kWidestScalar = 8;
constexpr std::uint64_t kLaunches = std::uint64_t{1} << 32;  // keeps their budgets apart from those of transfers

// What the transfer could have covered, if it covers a fraction that a wrong unit gives; else 0.
std::uint64_t whole_of(const Side& side, const Side* peer, const Allocation& allocation) {
  const std::uint64_t part = side.extent.width;
  std::uint64_t whole = allocation.size;
  if (side.extent.rows > 1) {
    whole = allocation.rows > 1 ? allocation.row_bytes : side.region.pitch;
  } else if (part == whole && peer != nullptr && peer->room.exact && peer->at_start()) {
    whole = peer->room.size();  // the allocation may have been given the same wrong size
  }
  return side.pointer().offset() == 0 && part < whole &&
                 (whole * 2 % part == 0 || part == sizeof(Address) || part == kVectorBytes)
             ? whole
             : 0;
}

bool has_count(const std::vector<CountHint>& hints, std::uint64_t count) {
  return std::any_of(hints.begin(), hints.end(), [&](const CountHint& hint) { return hint.count == count; });
}

}  // namespace

void ShortTransfers::observe(const Call& call) {
  if (const auto* free = call.as<Free>()) return settle(free->pointer.allocation);
  if (call.as<Reset>() != nullptr) return finish();
  if (!call.succeeded()) return;
  if (const auto* launch = call.as<Launch>()) return note_launch(call, *launch);
  for (const Side& side : call.sides()) {
    // The host side of a copy with the device is judged with the device side.
    const Side* peer = call.opposite(side);
    if (side.pointer().kind == MemoryKind::Pinned && peer != nullptr) continue;
    Allocation* allocation = run_.allocations.find(side.pointer());
    if (allocation != nullptr && side.span() != 0) note_transfer(call, side, *allocation);
  }
  if (call.as<Copy>() != nullptr && call.side_count == 2) {
    const Side& from = call.sides().back();
    if (from.span() <= sizeof(Address) && is_device_only(from.pointer().kind)) last_scalar_read_ = call.place.call;
  }
}

void ShortTransfers::note_transfer(const Call& call, const Side& side, Allocation& allocation) {
  const Side* peer = call.opposite(side);
  rows_.note(call, side);
  auto& kept = side.written ? fills_ : reads_;
  if (!side.written && !fills_.empty()) judge_fetch(call, side, allocation);
  const std::uint64_t whole = call.by_library || allocation.by_library ? 0 : whole_of(side, peer, allocation);
  const Transfer* before = allocation.traffic ? &allocation.traffic->last_read : nullptr;
  const bool fetched_already =
      !side.written && before != nullptr && before->bytes > side.span() && before->place.call > last_launch_;
  const bool is_chunk = allocation.traffic && allocation.traffic->chunk_bytes == side.extent.width;
  if (whole == 0 || fetched_already || is_chunk) {
    // Any other transfer in the same direction may be the next chunk.
    if (!kept.empty()) kept.erase(allocation.id);
    return;
  }
  const bool is_variable = allocation.family == Family::Module;
  const bool rest_written =
      (!is_variable && !allocation.untouched_by_kernels()) || allocation.copied_into(side.span(), allocation.size);
  if (is_variable && side.written) variables_.insert(allocation.id);
  const auto old = kept.find(allocation.id);
  const bool repeats = old != kept.end() && old->second.place.stack == call.place.stack && side.written;
  kept[allocation.id] = {.place = call.place,
                         .side = side,
                         .peer = peer != nullptr ? std::optional(*peer) : std::nullopt,
                         .whole = whole,
                         .written_before = repeats ? old->second.written_before : rest_written,
                         .after_scalar = last_scalar_read_ > last_launch_};
}

// The whole buffer is copied out after only a part was filled.
void ShortTransfers::judge_fetch(const Call& call, const Side& side, Allocation& allocation) {
  const auto found = fills_.find(allocation.id);
  if (found == fills_.end() || side.pointer().offset() != 0 || side.extent.width != found->second.whole) return;
  const Short& fill = found->second;
  if (allocation.spoiled != nullptr || !budget_.allows(fill.place.stack)) return;
  const LaunchRecord* launch = allocation.last_launch();
  const auto suspicion = suspect(fill, allocation, launch);
  if (!suspicion) return;

  bool certain = suspicion->spelled;
  if (allocation.untouched_by_kernels()) {
    certain = certain || (!fill.written_before && suspicion->peer_agrees);
  } else if (launch != nullptr) {
    const ArgumentUse use = use_of_allocation(run_, launch->launch, allocation);
    const bool reads_rest = use.read_end > fill.side.span();
    if (use.write_end > fill.side.span() && !reads_rest) return;
    const bool by_count =
        !fill.written_before && suspicion->count_agrees && suspicion->mistake.kind == SizeMistake::Kind::Count;
    certain = certain || (by_count && use.known && (!fill.peer || (reads_rest && suspicion->peer_agrees)));
  }
  if (!certain) return;
  accept_({suspicion->mistake, fmt::format("{} fetches the part that was left out", call.place.api),
           run_.program.locate(call.place.stack), &allocation});
}

void ShortTransfers::note_launch(const Call& call, const Launch& launch) {
  last_launch_ = call.place.call;
  if (fills_.empty() && reads_.empty()) return;
  for (const Word& word : launch.words) {
    const AllocationId id = word.value.allocation;
    if (const auto read = reads_.find(id); read != reads_.end()) read->second.used_later = true;
    if (word.value.offset() == 0) judge_fill(id, call, launch);
  }
  if (variables_.empty() || !budget_.allows(kLaunches + call.place.stack)) return;
  std::erase_if(variables_, [&](AllocationId id) {
    const Allocation* variable = run_.allocations.find(id);
    const bool used = variable == nullptr || use_of_allocation(run_, launch, *variable).known;
    if (used) judge_fill(id, call, launch);
    return used;
  });
}

std::optional<ShortTransfers::Suspicion> ShortTransfers::suspect(const Short& part, Allocation& allocation,
                                                                 const LaunchRecord* launch) {
  Element element = element_of(run_, allocation, launch);
  if (!element && part.peer) element = declared_element(run_, part.place.call, part.peer->pointer());
  if (!element && launch != nullptr) element.size = use_of_allocation(run_, launch->launch, allocation).element_width;
  if (!element || part.whole % element.size != 0) return std::nullopt;
  const std::uint64_t count = part.whole / element.size;
  const bool host_is_whole = part.whole > allocation.size;
  SizeMistake given{.sizes = host_is_whole ? SizeMistake::Sizes::Buffer : SizeMistake::Sizes::Transfer,
                    .place = host_is_whole ? allocation.made : part.place,
                    .bytes = part.side.extent.width,
                    .element = element,
                    .name = buffer_name_of(run_, part.place.call, part.side.pointer()),
                    .allocation = host_is_whole ? &allocation : nullptr};
  given.spelling = spell_size(run_, given.place);
  const std::string holder = host_is_whole ? "the host buffer" : code(given.name, "the device buffer");
  auto mistake =
      fit(given,
          {{count,
            fmt::format("{} {} {} bytes, {} x {}", holder, part.side.extent.rows > 1 ? "has rows of" : "holds",
                        part.whole, count, element.size),
            part.peer && part.peer->room.size() == part.whole ? CountHint::Source::Buffer : CountHint::Source::Other}});
  if (!mistake) return std::nullopt;

  Suspicion suspicion{*mistake};
  if (part.peer && part.side.extent.rows > 1) {
    if (part.peer->region.pitch < part.whole && part.peer->region.pitch != mistake->bytes) return std::nullopt;
    suspicion.peer_agrees = part.peer->room.exact && part.peer->room.size() == part.whole * part.side.extent.rows;
  } else if (part.peer && part.peer->room) {
    if (part.peer->bytes_left() < part.whole) return std::nullopt;
    // Without debug information, all that is known of an array on the stack is that its frame has room for it.
    suspicion.peer_agrees = !part.peer->room.exact || (part.peer->at_start() && part.peer->room.size() == part.whole);
  }
  suspicion.spelled = is_spelled(part, allocation, *mistake);
  if (launch != nullptr) {
    const Integers arguments = integer_arguments(run_, launch->launch);
    const bool told_part = arguments.has(mistake->bytes / element.size) && arguments.has(count);
    suspicion.count_agrees = !told_part && (has_count(launch_hints(run_, launch->launch), count) ||
                                            has_a_thread_each(launch->launch, count));
    const SizeSpelling& spelling = mistake->spelling;
    const bool named_count = spelling.reads_as_count() && !spelling.is_literal() && suspicion.count_agrees &&
                             suspicion.peer_agrees && part.peer->room.exact;
    if (mistake->kind == SizeMistake::Kind::Count && (named_count || is_given_to(run_, *launch, spelling))) {
      suspicion.spelled = true;
    }
  }
  // One element of four, or a few of a few, are a fraction by chance.
  if (count < kFewestElements) suspicion.peer_agrees = suspicion.count_agrees = false;
  // Eight bytes are fetched from the front of a buffer for many good reasons.
  if (mistake->kind == SizeMistake::Kind::Pointer && !suspicion.spelled && !part.side.written) {
    suspicion.peer_agrees = suspicion.peer_agrees && part.peer && part.peer->room.exact && !part.after_scalar;
  }
  return suspicion;
}

bool ShortTransfers::is_spelled(const Short& part, const Allocation& allocation, const SizeMistake& mistake) {
  const SizeSpelling& spelling = mistake.spelling;
  if (spelling.text.empty()) return false;
  if (mistake.kind == SizeMistake::Kind::Pointer) {
    const std::string& operand = spelling.sizeofs.front().operand;
    const auto names = [&](Role role) {
      const std::string text = argument_text(run_, part.place, role);
      return text == operand || text == operand + ".data()";
    };
    return names(Role::Destination) || names(Role::Source) || operand == mistake.name;
  }
  const bool peer_is_whole = part.peer && part.peer->room.exact && part.peer->room.size() == part.whole;
  const bool sizes_the_buffer = part.whole > allocation.size && spelling.reads_as_count();
  if (peer_is_whole &&
      (spelling.is_container_size() || sizes_the_buffer || (mistake.count == 1 && mistake.bytes == 1))) {
    return true;
  }
  const auto proves = [&](const SizeSpelling& whole) {
    return !whole.sizeofs.empty() && spelling.counts_the_same_as(whole);
  };
  if (part.whole <= allocation.size && proves(spell_size(run_, allocation.made))) return true;
  return peer_is_whole && proves(spell_block_size(run_, part.peer->pointer()));
}

void ShortTransfers::judge_fill(AllocationId id, const Call& call, const Launch& operation) {
  const auto found = fills_.find(id);
  // Only the first kernel to get the buffer can be said to find it unfilled.
  if (found == fills_.end() || std::exchange(found->second.used_later, true)) return;
  const Short& fill = found->second;
  Allocation* allocation = run_.allocations.find(id);
  if (allocation == nullptr || fill.whole > allocation->size || !budget_.allows(fill.place.stack)) return;
  const LaunchRecord launch{call.place, call.stream, call.captured, operation};
  const auto suspicion = suspect(fill, *allocation, &launch);
  if (!suspicion) return;
  const ArgumentUse use = use_of_allocation(run_, operation, *allocation);
  const bool reads_rest = use.read_end > fill.side.span();
  bool certain = false;
  if (suspicion->spelled) {
    certain = reads_rest || !use.known || !use.reads_bounded;
  } else if (!fill.written_before) {
    // A kernel that also writes may fill the rest first. A checked one will tell.
    const bool will_tell = run_.kernel(launch.launch.kernel).status == KernelStatus::Checked && use.writes;
    certain = reads_rest && !will_tell && (suspicion->peer_agrees || suspicion->count_agrees);
  }
  if (!certain) return;
  accept_({suspicion->mistake,
           fmt::format("{} {} the part that was left out", kernel_phrase(run_, launch.launch.kernel),
                       reads_rest ? "reads" : "gets"),
           run_.program.locate(launch.place.stack), allocation});
}

Finding* ShortTransfers::explain(const BadAccess& uninitialized_read) {
  Allocation* allocation = run_.allocations.find(uninitialized_read.address);
  const auto fill = allocation != nullptr ? fills_.find(allocation->id) : fills_.end();
  if (fill == fills_.end() || fill->second.whole > allocation->size) return nullptr;
  const auto suspicion = suspect(fill->second, *allocation, uninitialized_read.launch);
  if (!suspicion) return nullptr;
  // Half a buffer left unfilled is as often a wrong count as a wrong type.
  const bool plain_count = suspicion->mistake.kind == SizeMistake::Kind::Count;
  if (!plain_count && !suspicion->spelled && !suspicion->peer_agrees && !suspicion->count_agrees) return nullptr;
  return accept_({suspicion->mistake,
                  fmt::format("{} reads the part that was left out", kernel_phrase(run_, uninitialized_read.kernel)),
                  uninitialized_read.location, allocation});
}

bool ShortTransfers::was_produced(const Short& read, const Allocation& allocation, const Suspicion& suspicion) {
  const LaunchRecord* launch = allocation.last_launch();
  const bool prefilled = allocation.copied_into(read.side.span(), allocation.size);
  if (launch == nullptr) return prefilled && allocation.untouched_by_kernels() && allocation.traffic->uploads != 0;
  const ArgumentUse use = use_of_allocation(run_, launch->launch, allocation);
  if (use.write_end >= read.whole) return true;
  if (use.known && (!use.writes || use.writes_bounded)) return false;
  if (!prefilled) return allocation.filled > read.side.span();
  return suspicion.count_agrees && read.peer && read.peer->room.exact;
}

// One element is fetched into room for all, a kernel wrote all, and the host goes through all.
bool ShortTransfers::judge_single_element(const Short& read, Allocation& allocation) {
  const LaunchRecord* launch = allocation.last_launch();
  if (launch == nullptr || !read.peer || read.used_later || read.side.span() > kWidestScalar ||
      read.whole > allocation.size)
    return false;
  const Address host = read.peer->pointer().address;
  const std::uint64_t size = read.side.span();
  if (read.peer->bytes_left() < read.whole || read.whole < kFewestElements * size || !budget_.allows(read.place.stack))
    return false;
  const Element element = element_of(run_, allocation);
  // A scan or a reduction in place may leave its answer in the first element of an input that the host still has.
  const bool was_input = allocation.traffic && allocation.traffic->last_fill.peer.address == host;
  if (element.size != size || was_input || use_of_allocation(run_, launch->launch, allocation).write_end < read.whole)
    return false;
  const HostReads reads = run_.program.reads_after(read.place.call, host, host + read.whole);
  if (reads.assigned || reads.end > read.whole || reads.end + size < read.whole) return false;
  const SizeMistake mistake{.kind = SizeMistake::Kind::OneElement,
                            .sizes = SizeMistake::Sizes::Transfer,
                            .place = read.place,
                            .bytes = size,
                            .count = read.whole / size,
                            .element = element,
                            .name = name_of(run_, allocation)};
  accept_({mistake, "the host reads elements that were never fetched", reads.first, &allocation});
  return true;
}

void ShortTransfers::settle_rows(AllocationId id) {
  for (const bool written : {true, false}) {
    if (const auto mistake = rows_.judge(run_, id, written)) {
      accept_({*mistake,
               written ? "the rest of each row never reaches the device" : "the rest of each row is never fetched",
               {},
               run_.allocations.find(id)});
    }
  }
}

void ShortTransfers::settle(AllocationId id) {
  settle_rows(id);
  if (fills_.empty() && reads_.empty()) return;
  Allocation* allocation = run_.allocations.find(id);
  const auto fill = fills_.extract(id);
  const auto read = reads_.extract(id);
  if (allocation == nullptr || allocation->undersized != nullptr || run_.broken) return;

  // Kernels reach variables and stored pointers by ways that leave no trace here, so only the source can tell.
  const auto judge_by_source = [&](const Short& part, std::string consequence) {
    if (!budget_.allows(part.place.stack)) return false;
    const auto suspicion = suspect(part, *allocation, allocation->last_launch());
    if (!suspicion) return false;
    const bool fills_variable = allocation->family == Family::Module && suspicion->peer_agrees && part.peer &&
                                part.peer->room.exact && suspicion->mistake.kind == SizeMistake::Kind::Count &&
                                suspicion->mistake.spelling.reads_as_count();
    return (suspicion->spelled || fills_variable) &&
           accept_({suspicion->mistake, std::move(consequence), {}, allocation}) != nullptr;
  };
  if (fill && (fill.mapped().whole > allocation->size || (allocation->escaped && allocation->spoiled == nullptr))) {
    if (judge_by_source(fill.mapped(), "the rest of the data never reaches the device")) return;
  }
  if (!read) return;
  const Short& part = read.mapped();
  if (judge_by_source(part, "the rest of the result is never fetched") || judge_single_element(part, *allocation))
    return;
  if (part.whole > allocation->size || part.used_later || part.after_scalar || !budget_.allows(part.place.stack)) {
    return;
  }
  const auto suspicion = suspect(part, *allocation, allocation->last_launch());
  if (!suspicion || !suspicion->peer_agrees) return;
  const bool firm = part.peer && part.peer->room.exact && suspicion->mistake.kind == SizeMistake::Kind::Count;
  if ((!firm && !suspicion->count_agrees) || !was_produced(part, *allocation, *suspicion)) return;
  const Address host = part.peer ? part.peer->pointer().address : 0;
  const HostReads reads = run_.program.reads_after(part.place.call, host, host + part.whole);
  if (reads.stay_within(part.side.span(), suspicion->mistake.element.size)) return;
  accept_({suspicion->mistake,
           reads.end > part.side.span() ? "the host reads a part that was never fetched"
                                        : "the rest of the result is never fetched or used",
           {},
           allocation});
}

void ShortTransfers::finish() {
  std::vector<AllocationId> ids = rows_.buffers();
  for (const auto* kept : {&fills_, &reads_}) {
    for (const auto& [id, part] : *kept) ids.push_back(id);
  }
  std::sort(ids.begin(), ids.end());
  for (const AllocationId id : ids) settle(id);
}

}  // namespace cuvet::rules
