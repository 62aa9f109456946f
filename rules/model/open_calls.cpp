#include "rules/model/open_calls.h"

#include <algorithm>

namespace cuvet::rules {
namespace {

Side::Claim claim_of(Direction direction, bool destination) {
  if (direction == Direction::Inferred || direction == Direction::Invalid) return Side::Claim::Any;
  const Direction one_way = destination ? Direction::HostToDevice : Direction::DeviceToHost;
  return direction == one_way || direction == Direction::DeviceToDevice ? Side::Claim::Device : Side::Claim::Host;
}

}  // namespace

void OpenCalls::note(const Snapshot& snapshot) {
  // The snapshots of faults are followed by no call.
  constexpr std::size_t kMostWaiting = 1024;
  if (frame_tops_.size() >= kMostWaiting) frame_tops_.clear();
  auto& tops = frame_tops_[snapshot.call];
  for (const FrameState& frame : snapshot.frames) tops.push_back(frame.cfa);
}

OpenCalls::Site& OpenCalls::site_of(const CallEntered& entered) {
  auto [found, added] = sites_.try_emplace(entered.stack);
  Site& site = found->second;
  if (added) site.by_library = program_.made_by_library(entered.stack);
  if (site.called == entered.api) return site;
  site.api = site.called = *api_names_.insert(entered.api).first;
  // In C++, cudaMallocHost is a template in the toolkit's header that calls cudaHostAlloc.
  if (site.called == "cudaHostAlloc" && !site.by_library) {
    for (const Location& frame : program_.frames(entered.stack)) {
      if (frame.owner == Owner::Toolkit && frame.function.starts_with("cudaMallocHost")) site.api = "cudaMallocHost";
    }
  }
  return site;
}

void OpenCalls::enter(const CallEntered& entered) {
  if (open_ == calls_.size()) calls_.push_back(std::make_unique<Call>());
  Call& call = *calls_[open_++];
  Site& site = site_of(entered);
  call.place = {entered.id, entered.stack, entered.time_ns, site.api};
  call.thread = entered.thread;
  call.stream = entered.stream;
  call.asynchronous = entered.asynchronous;
  call.captured = entered.captured;
  call.by_library = site.by_library;
  call.operation = entered.operation;
  call.side_count = 0;
  call.outcome = Call::Outcome::Open;
  call.result = kSuccess;
  call.cause = nullptr;

  if (const auto* copy = call.as<Copy>()) {
    const bool starts_with_pointer = !copy->words.empty() && copy->words.front().offset == 0;
    add_side(call, site,
             {copy->to, copy->extent, {}, copy->word_at_destination, claim_of(copy->direction, true), true});
    add_side(call, site,
             {copy->from,
              copy->extent,
              {},
              starts_with_pointer ? copy->words.front().value : Pointer{},
              claim_of(copy->direction, false),
              false});
  } else if (const auto* memset = call.as<Memset>()) {
    add_side(call, site, {memset->to, memset->extent, {}, memset->word_at_destination, Side::Claim::Device, true});
  }
  if (!frame_tops_.empty()) frame_tops_.erase(entered.id);
}

void OpenCalls::add_side(Call& call, Site& site, const Side& side) {
  if (side.region.opaque) return;
  Side& added = call.side_storage[call.side_count++] = side;
  const Pointer& pointer = side.pointer();
  if (pointer.kind == MemoryKind::Stack || pointer.kind == MemoryKind::Global) {
    if (!call.by_library) added.room = variable_around(call.place.call, pointer, site.rooms[side.written ? 0 : 1]);
  } else if (pointer.base != 0 && pointer.kind != MemoryKind::Reserved && pointer.kind != MemoryKind::DeviceHeap) {
    added.room = {pointer.base, pointer.base + pointer.size, true};
  }
}

Room OpenCalls::variable_around(CallId call, const Pointer& pointer, Room& remembered) {
  const Address address = pointer.address;
  const auto tops = frame_tops_.find(call);
  if (tops == frame_tops_.end()) {
    if (address >= remembered.begin && address < remembered.end) return remembered;
  } else if (auto variable = program_.variable_at(call, address); variable && variable->outer_size != 0) {
    return remembered = {variable->outer_address, variable->outer_address + variable->outer_size, true};
  }

  if (pointer.kind == MemoryKind::Global) {
    const auto symbol = program_.global_at(address);
    if (symbol && symbol->size != 0) return remembered = {symbol->address, symbol->address + symbol->size, true};
  } else if (tops != frame_tops_.end()) {
    // No variable reaches over its frame's return address.
    const auto top = std::find_if(tops->second.begin(), tops->second.end(), [&](Address cfa) { return cfa > address; });
    if (top != tops->second.end() && *top - address > sizeof(Address)) {
      return remembered = {address, *top - sizeof(Address), false};
    }
  }
  return {};
}

Call* OpenCalls::find(CallId id) {
  for (std::size_t i = open_; i-- > 0;) {
    if (calls_[i]->place.call == id) return calls_[i].get();
  }
  return nullptr;
}

void OpenCalls::close(const Call& call) {
  const auto slot = std::find_if(calls_.begin(), calls_.end(), [&](const auto& open) { return open.get() == &call; });
  std::swap(*slot, calls_[--open_]);
}

}  // namespace cuvet::rules
