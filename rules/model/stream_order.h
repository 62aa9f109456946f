#pragma once

#include <unordered_map>

#include "rules/model/call.h"

namespace cuvet::rules {

// The order that streams, events and waits put work in. It never rests on timing.
class StreamOrder {
 public:
  void apply(const Call& call);

  // True only if the host has certainly waited for it.
  bool finished(StreamId stream, CallId work) const;
  // False only if nothing keeps what `later` gets next from overtaking the work.
  bool may_precede(StreamId stream, CallId work, StreamId later) const;

 private:
  // For each stream, the last call that is covered.
  using Clock = std::unordered_map<StreamId, CallId>;

  void wait(const Wait& wait, const Call& call);
  void merge_stream(Clock& into, const Call& call);

  Clock host_;
  CallId all_finished_ = 0;
  // Calls up to here may be ordered in ways that have no event: by the legacy stream, or by a callback.
  CallId barrier_ = 0;
  std::unordered_map<StreamId, Clock> streams_;
  std::unordered_map<std::uint64_t, Clock> events_;
};

}  // namespace cuvet::rules
