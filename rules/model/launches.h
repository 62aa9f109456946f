#pragma once

#include <unordered_map>

#include "rules/model/call.h"
#include "rules/model/stream_order.h"

namespace cuvet::rules {

constexpr std::uint64_t volume(const Dim3& dim) { return std::uint64_t{dim.x} * dim.y * dim.z; }

struct LaunchRecord {
  Place place;  // of the last launch with these arguments
  StreamId stream = kLegacyStream;
  bool captured = false;
  Launch launch;
  Finding* cause = nullptr;  // of a bad access in it

  // The pointer at `offset` in the arguments.
  Pointer pointer_at(std::uint64_t offset) const;
};

// The launches of one kernel from one stack: the first that has not finished, and the latest few.
struct LaunchSite {
  std::vector<LaunchRecord> records;
  std::size_t latest = 0;
  std::uint64_t distinct = 0;   // launches that differed from the one before
  std::uint64_t predicted = 0;  // how many of those were judged from the PTX

  const LaunchRecord& last() const { return records[latest]; }
};

// A bounded history of successful launches.
class Launches {
 public:
  explicit Launches(const StreamOrder& order) : order_(order) {}

  LaunchSite& add(const Call& call, const Launch& launch);
  void add_graph(const Call& call) { graph_ = {call.place, call.stream}; }
  void note(const KernelRan& ran);

  // The launch that a violation most likely comes from.
  LaunchRecord* behind(const Violation& violation);
  // Those that may have raised an asynchronous fault, in program order.
  std::vector<LaunchRecord*> suspects();
  // The last launch of each kernel from each stack that was used after `call`.
  std::vector<const LaunchRecord*> since(CallId call) const;
  const Place& last_graph() const { return graph_.place; }

 private:
  bool pending(const LaunchRecord& record) const;

  const StreamOrder& order_;
  std::unordered_map<std::uint64_t, LaunchSite> sites_;
  std::unordered_map<KernelId, std::vector<LaunchSite*>> by_kernel_;
  std::unordered_map<StreamId, CallId> traced_;  // the last launch on each stream that the trace saw finish
  KernelRan faulted_;
  LaunchRecord graph_;
};

}  // namespace cuvet::rules
