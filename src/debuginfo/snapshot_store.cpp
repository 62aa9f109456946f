#include "src/debuginfo/snapshot_store.h"

namespace cuvet::debuginfo {
namespace {

constexpr std::size_t kMaxKeptBytes = 96 << 20;
constexpr std::size_t kLatest = 256;

std::size_t size_of(const Snapshot& snapshot) {
  std::size_t bytes = sizeof(CallRecord) + snapshot.frames.size() * sizeof(FrameState);
  for (const MemoryCopy& copy : snapshot.memory) bytes += sizeof copy + copy.bytes.size();
  return bytes;
}

}  // namespace

void SnapshotStore::observe(const Snapshot& snapshot) {
  records_[snapshot.call] = {snapshot};
  if (kept_bytes_ < kMaxKeptBytes) {
    kept_bytes_ += size_of(snapshot);
    first_calls_.try_emplace(snapshot.stack, snapshot.call);
    return;
  }
  latest_.push_back(snapshot.call);
  if (latest_.size() > kLatest) {
    records_.erase(latest_.front());
    latest_.pop_front();
  }
}

// Most calls have no snapshot, and come after all that have one.
CallRecord* SnapshotStore::open_record(CallId call) {
  if (records_.empty() || call > records_.rbegin()->first) return nullptr;
  const auto found = records_.find(call);
  return found != records_.end() ? &found->second : nullptr;
}

void SnapshotStore::observe(const CallEntered& call) {
  CallRecord* record = open_record(call.id);
  if (record == nullptr) return;
  if (const auto* allocate = std::get_if<Allocate>(&call.operation)) {
    record->out = allocate->out;
    record->pointers = {allocate->out};
  } else if (const auto* free = std::get_if<Free>(&call.operation)) {
    record->pointers = {free->pointer};
  } else if (const auto* copy = std::get_if<Copy>(&call.operation)) {
    record->pointers = {copy->to.pointer, copy->from.pointer};
  } else if (const auto* memset = std::get_if<Memset>(&call.operation)) {
    record->pointers = {memset->to.pointer};
  } else if (const auto* launch = std::get_if<Launch>(&call.operation)) {
    for (const Word& word : launch->words) record->pointers.push_back(word.value);
  }
}

void SnapshotStore::observe(const CallReturned& call) {
  if (call.allocated.allocation != 0 && latest_.empty() && open_record(call.id) != nullptr)
    makers_[call.allocated.allocation] = call.id;
}

void SnapshotStore::observe(const HostFault& fault) {
  if (CallRecord* record = open_record(fault.id)) record->pointers = {fault.address};
}

const CallRecord* SnapshotStore::find(CallId call) const {
  const auto found = records_.find(call);
  return found != records_.end() ? &found->second : nullptr;
}

const CallRecord* SnapshotStore::first_from(StackId stack) const {
  const auto found = first_calls_.find(stack);
  return found != first_calls_.end() ? find(found->second) : nullptr;
}

const CallRecord* SnapshotStore::maker_of(AllocationId allocation) const {
  const auto found = makers_.find(allocation);
  return found != makers_.end() ? find(found->second) : nullptr;
}

}  // namespace cuvet::debuginfo
