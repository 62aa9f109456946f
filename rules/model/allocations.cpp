#include "rules/model/allocations.h"

#include <algorithm>

namespace cuvet::rules {
namespace {

constexpr std::size_t kRememberedFrees = 65536;
constexpr std::size_t kRememberedDownloads = 2048;
constexpr std::size_t kMostRanges = 16;
constexpr std::size_t kMostPointers = 1024;  // in one allocation

void add_range(std::vector<std::pair<std::uint64_t, std::uint64_t>>& ranges, std::uint64_t begin, std::uint64_t end) {
  auto at = std::find_if(ranges.begin(), ranges.end(), [&](const auto& range) { return range.second >= begin; });
  if (ranges.size() < kMostRanges && (at == ranges.end() || at->first > end)) {
    ranges.emplace(at, begin, end);
    return;
  }
  if (at == ranges.end()) --at;
  const auto past = std::find_if(at + 1, ranges.end(), [&](const auto& range) { return range.first > end; });
  *at = {std::min(at->first, begin), std::max((past - 1)->second, end)};
  ranges.erase(at + 1, past);
}

}  // namespace

bool Allocation::copied_into(std::uint64_t begin, std::uint64_t end) const {
  return traffic && std::any_of(traffic->written.begin(), traffic->written.end(),
                                [&](const auto& range) { return range.first < end && begin < range.second; });
}

const LaunchRecord* Allocation::last_launch() const {
  if (last_site == nullptr) return nullptr;
  const LaunchRecord* latest = nullptr;
  for (const LaunchRecord& record : last_site->records) {
    const auto& words = record.launch.words;
    const bool uses = std::any_of(words.begin(), words.end(), [&](const Word& w) { return w.value.allocation == id; });
    if (uses && (latest == nullptr || record.place.call > latest->place.call)) latest = &record;
  }
  return latest;
}

void Allocations::apply(const Call& call) {
  for (const Side& side : call.sides()) {
    Allocation* allocation = find(side.pointer());
    if (allocation == nullptr) continue;
    if (call.cause != nullptr && (side.written || !call.succeeded())) allocation->spoiled = call.cause;
    if (call.succeeded() && side.span() != 0) transfer(call, side, *allocation);
  }
  if (const auto* free = call.as<Free>()) {
    Allocation* allocation = find(free->pointer);
    if (allocation == nullptr || allocation->freed) return;
    allocation->freed_wrongly = !call.succeeded();
    if (call.succeeded()) release(*allocation, call.place);
  }
  if (!call.succeeded()) return;

  if (const auto* request = call.as<Allocate>()) {
    allocate(call, *request);
  } else if (const auto* copy = call.as<Copy>()) {
    carry_pointers(call, *copy);
  } else if (call.as<Reset>() != nullptr) {
    destroyed_.clear();
    for (Allocation* allocation : live()) {
      if (allocation->family == Family::Module) continue;
      if (allocation->family != Family::Registered) destroyed_[allocation->base] = allocation->id;
      // It may be another device's, and live on with its history forgotten.
      allocation->freed_by_reset = allocation->escaped = true;
      release(*allocation, call.place);
    }
  }
}

void Allocations::recall_destroyed(Call& call) {
  const auto recall = [&](Pointer& pointer) {
    const auto next = destroyed_.upper_bound(pointer.address);
    const Allocation* old =
        pointer.allocation == 0 && next != destroyed_.begin() ? find(std::prev(next)->second) : nullptr;
    if (old == nullptr || pointer.address - old->base >= old->size) return;
    pointer = {pointer.address, old->base, old->size, old->id, old->made.stack, old->kind, true};
  };
  if (auto* free = std::get_if<Free>(&call.operation)) recall(free->pointer);
  for (Side& side : std::span(call.side_storage).first(call.side_count)) {
    if (side.claim == Side::Claim::Device) recall(side.region.pointer);
  }
}

void Allocations::allocate(const Call& call, const Allocate& request) {
  const Pointer& memory = call.allocated;
  if (memory.allocation == 0) return;
  all_[memory.allocation] = {.id = memory.allocation,
                             .base = memory.base,
                             .size = memory.size,
                             .row_bytes = request.bytes,
                             .rows = request.rows,
                             .out = request.out.address,
                             .kind = memory.kind,
                             .family = request.family,
                             .captured = call.captured,
                             .by_library = call.by_library,
                             .made = call.place};
  if (request.family != Family::Registered && request.family != Family::Mapped) {
    by_out_[request.out.address] = memory.allocation;
  }
}

void Allocations::add(const SymbolSeen& symbol) {
  const Pointer& memory = symbol.memory;
  all_[memory.allocation] = {.id = memory.allocation,
                             .base = memory.base,
                             .size = memory.size,
                             .row_bytes = memory.size,
                             .kind = memory.kind,
                             .family = Family::Module,
                             .escaped = true};
  symbols_[memory.allocation] = symbol.name;
}

void Allocations::release(Allocation& allocation, const Place& place) {
  allocation.freed = place;
  // A violation can be reported after the free, but only by the free's own wait, so what it needs is gone by now.
  allocation.traffic.reset();
  if (const auto slot = by_out_.find(allocation.out); slot != by_out_.end() && slot->second == allocation.id) {
    by_out_.erase(slot);
  }
  freed_.push_back(allocation.id);
  if (freed_.size() > kRememberedFrees) {
    all_.erase(freed_.front());
    freed_.pop_front();
  }
}

void Allocations::transfer(const Call& call, const Side& side, Allocation& allocation) {
  if (!allocation.traffic) allocation.traffic = std::make_unique<Traffic>();
  Traffic& traffic = *allocation.traffic;
  const std::uint64_t begin = side.pointer().offset();
  if (!call.captured) {
    allocation.last_use = call.place;
    allocation.last_stream = call.stream;
  }
  const Side* peer = call.opposite(side);
  if (begin != 0 || (peer != nullptr && peer->room.exact && !peer->at_start())) traffic.chunk_bytes = side.extent.width;
  if (begin == 0) {
    (side.written ? traffic.last_fill : traffic.last_read) = Transfer{
        call.place, side.span(), peer != nullptr ? peer->pointer() : Pointer{}, peer != nullptr ? peer->room : Room{}};
  }
  if (!side.written) return;
  if (call.as<Copy>() != nullptr) ++traffic.uploads;
  fills_.at(next_fill_++ % fills_.size()) = {allocation.id, begin, side.span(),
                                             peer != nullptr && peer->room.exact ? peer->bytes_left() : 0, call.place};
  add_range(traffic.written, begin, begin + side.span());
  if (!traffic.pointers.empty() && begin + side.span() > begin) {
    traffic.pointers.erase(traffic.pointers.lower_bound(begin), traffic.pointers.lower_bound(begin + side.span()));
  }
}

void Allocations::carry_pointers(const Call& call, const Copy& copy) {
  const std::uint64_t bytes = copy.from.span(copy.extent);
  Allocation* target = copy.words.empty() ? nullptr : find(copy.to.pointer);
  for (const Word& word : copy.words) {
    if (Allocation* pointee = find(word.value)) pointee->escaped = true;
    if (target == nullptr || !target->traffic || word.offset + sizeof(Address) > bytes) continue;
    if (target->traffic->pointers.size() >= kMostPointers) continue;
    target->traffic->pointers[copy.to.pointer.offset() + word.offset] = {word.value, copy.from.pointer, word.offset,
                                                                         bytes, call.place};
  }
  for (const Word& word : call.downloaded_words) {
    if (is_pageable(word.value.kind) || word.value.kind == MemoryKind::Null) continue;
    downloaded_.push_back({word.value, copy.to.pointer, word.offset, bytes, call.place});
    if (downloaded_.size() > kRememberedDownloads) downloaded_.pop_front();
  }
}

void Allocations::note_launch(const Call& call, const Launch& launch, const LaunchSite& site) {
  for (const Word& word : launch.words) {
    Allocation* allocation = find(word.value);
    if (allocation == nullptr) continue;
    if (allocation->first_launch == 0) allocation->first_launch = call.place.call;
    allocation->last_site = &site;
    if (call.captured) continue;
    allocation->last_use = call.place;
    allocation->last_stream = call.stream;
  }
}

Allocation* Allocations::find(AllocationId id) {
  if (id == 0) return nullptr;
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : &found->second;
}

Allocation* Allocations::stored_at(Address out) {
  const auto found = by_out_.find(out);
  return found == by_out_.end() ? nullptr : find(found->second);
}

Allocation* Allocations::below(Address address) {
  Allocation* closest = nullptr;
  for (auto& [id, allocation] : all_) {
    if (allocation.freed || allocation.base > address) continue;
    if (closest == nullptr || allocation.base > closest->base) closest = &allocation;
  }
  return closest;
}

std::vector<Allocation*> Allocations::live() {
  std::vector<Allocation*> allocations;
  for (auto& [id, allocation] : all_) {
    if (!allocation.freed) allocations.push_back(&allocation);
  }
  std::sort(allocations.begin(), allocations.end(), [](auto* a, auto* b) { return a->id < b->id; });
  return allocations;
}

Allocation* Allocations::symbol_named(const std::string& name) {
  const auto found =
      std::find_if(symbols_.rbegin(), symbols_.rend(), [&](const auto& symbol) { return symbol.second == name; });
  return found != symbols_.rend() ? find(found->first) : nullptr;
}

std::string_view Allocations::symbol_name(AllocationId id) const {
  const auto found = symbols_.find(id);
  return found == symbols_.end() ? std::string_view() : found->second;
}

}  // namespace cuvet::rules
