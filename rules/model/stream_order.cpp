#include "rules/model/stream_order.h"

#include <algorithm>

namespace cuvet::rules {
namespace {

// Past these, order is forgotten, which can only hide a mistake.
constexpr std::size_t kMostEvents = 16384;
constexpr std::size_t kMostStreams = 1024;

template <typename Clock>
void merge(Clock& into, const Clock& from) {
  for (const auto& [stream, call] : from) into[stream] = std::max(into[stream], call);
}

template <typename Clock>
bool covers(const Clock& clock, StreamId stream, CallId work) {
  const auto found = clock.find(stream);
  return found != clock.end() && found->second >= work;
}

bool waits_for_its_stream(const Call& call) {
  const auto* copy = call.as<Copy>();
  return copy != nullptr && !call.asynchronous && is_device_only(copy->from.pointer.kind) &&
         is_pageable(copy->to.pointer.kind);
}

}  // namespace

void StreamOrder::apply(const Call& call) {
  if (call.captured || !call.succeeded()) return;
  const CallId id = call.place.call;
  if (const auto* waited = call.as<Wait>()) {
    wait(*waited, call);
  } else if (const auto* record = call.as<RecordEvent>()) {
    // Updated in place: a stale entry only makes an event cover older work too.
    merge_stream(events_[record->event], call);
  } else if (const auto* waits = call.as<StreamWaitsForEvent>()) {
    const auto event = events_.find(waits->event);
    if (event != events_.end()) merge(streams_[call.stream], event->second);
  } else if (waits_for_its_stream(call)) {
    merge_stream(host_, call);
  } else if (call.as<Reset>() != nullptr) {
    all_finished_ = id;
  }

  const bool on_a_stream = call.as<Other>() == nullptr && call.as<ReadLastError>() == nullptr &&
                           (call.as<Wait>() == nullptr || call.as<Wait>()->scope != Wait::For::Event);
  if ((on_a_stream && call.stream == kLegacyStream) || call.as<StreamSignalsHost>() != nullptr) barrier_ = id;

  if (events_.size() > kMostEvents || streams_.size() > kMostStreams || host_.size() > kMostStreams) {
    events_.clear();
    streams_.clear();
    host_.clear();
    barrier_ = id;
  }
}

void StreamOrder::wait(const Wait& wait, const Call& call) {
  if (wait.scope == Wait::For::Device) {
    all_finished_ = call.place.call;
  } else if (wait.scope == Wait::For::Stream) {
    merge_stream(host_, call);
  } else if (const auto event = events_.find(wait.event); event != events_.end()) {
    merge(host_, event->second);
  }
}

void StreamOrder::merge_stream(Clock& into, const Call& call) {
  if (const auto waits = streams_.find(call.stream); waits != streams_.end()) merge(into, waits->second);
  into[call.stream] = call.place.call;
}

bool StreamOrder::finished(StreamId stream, CallId work) const {
  return work <= all_finished_ || covers(host_, stream, work);
}

bool StreamOrder::may_precede(StreamId stream, CallId work, StreamId later) const {
  if (stream == later || later == kLegacyStream || work <= barrier_ || finished(stream, work)) return true;
  const auto waits = streams_.find(later);
  return waits != streams_.end() && covers(waits->second, stream, work);
}

}  // namespace cuvet::rules
