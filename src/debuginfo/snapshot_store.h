#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "interposer/events.h"

namespace cuvet::debuginfo {

// A snapshot, and what its call or fault said of addresses.
struct CallRecord {
  Snapshot snapshot;
  std::vector<Pointer> pointers;
  Pointer out;  // where an allocation's address goes
};

// Keeps the first snapshots for good, up to a limit of memory, and after that only the latest few.
class SnapshotStore {
 public:
  void observe(const Snapshot& snapshot);
  void observe(const CallEntered& call);
  void observe(const CallReturned& call);
  void observe(const HostFault& fault);

  const CallRecord* find(CallId call) const;
  const CallRecord* first_from(StackId stack) const;
  // The call that made an allocation.
  const CallRecord* maker_of(AllocationId allocation) const;

 private:
  CallRecord* open_record(CallId call);

  std::map<CallId, CallRecord> records_;
  std::unordered_map<StackId, CallId> first_calls_;
  std::unordered_map<AllocationId, CallId> makers_;
  std::deque<CallId> latest_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace cuvet::debuginfo
