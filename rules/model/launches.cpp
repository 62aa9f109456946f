#include "rules/model/launches.h"

#include <algorithm>
#include <cstring>

namespace cuvet::rules {
namespace {

constexpr std::size_t kRecordsPerSite = 8;
constexpr std::size_t kMostTracedStreams = 4096;
constexpr Address kNullPageEnd = 64 * 1024;

bool repeats(const LaunchRecord& record, const Call& call, const Launch& launch) {
  const Launch& old = record.launch;
  // An address can be handed out again, so equal bytes alone do not make equal arguments.
  const auto same_memory = [](const Word& a, const Word& b) {
    return a.value.allocation == b.value.allocation && a.value.freed == b.value.freed;
  };
  return record.stream == call.stream && record.captured == call.captured && old.grid == launch.grid &&
         old.block == launch.block && old.dynamic_shared == launch.dynamic_shared &&
         old.arguments == launch.arguments &&
         std::equal(old.words.begin(), old.words.end(), launch.words.begin(), launch.words.end(), same_memory);
}

bool agrees(const LaunchRecord& record, const Violation& violation) {
  if (violation.space == Space::DynamicShared) return record.launch.dynamic_shared == violation.origin.size;
  if (violation.loaded || violation.argument_offset < 0) return true;
  const Pointer argument = record.pointer_at(violation.argument_offset);
  return argument.address == violation.origin.address && argument.allocation == violation.origin.allocation;
}

}  // namespace

Pointer LaunchRecord::pointer_at(std::uint64_t offset) const {
  for (const Word& word : launch.words) {
    if (word.offset == offset) return word.value;
  }
  Pointer pointer;
  if (offset + sizeof(Address) > launch.arguments.size()) return pointer;
  std::memcpy(&pointer.address, &launch.arguments[offset], sizeof(Address));
  if (pointer.address < kNullPageEnd) pointer.kind = MemoryKind::Null;
  return pointer;
}

LaunchSite& Launches::add(const Call& call, const Launch& launch) {
  auto [found, added] = sites_.try_emplace(std::uint64_t{launch.kernel} << 32 | call.place.stack);
  LaunchSite& site = found->second;
  if (added) by_kernel_[launch.kernel].push_back(&site);
  if (!added && repeats(site.last(), call, launch)) {
    site.records[site.latest].place = call.place;
    return site;
  }

  // The first slot stays put until its launch has finished; the others form a ring.
  site.latest = added || !pending(site.records.front()) ? 0 : site.latest % (kRecordsPerSite - 1) + 1;
  if (site.latest == site.records.size()) site.records.emplace_back();
  LaunchRecord& record = site.records[site.latest];
  record.place = call.place;
  record.stream = call.stream;
  record.captured = call.captured;
  record.launch = launch;
  record.cause = nullptr;
  ++site.distinct;
  return site;
}

void Launches::note(const KernelRan& ran) {
  if (ran.faulted) {
    faulted_ = ran;
  } else if (ran.end_ns != 0 && ran.call != graph_.place.call) {
    if (traced_.size() > kMostTracedStreams) traced_.clear();
    CallId& last = traced_[ran.stream];
    last = std::max(last, ran.call);
  }
}

bool Launches::pending(const LaunchRecord& record) const {
  if (record.captured) return !graph_.place || !order_.finished(graph_.stream, graph_.place.call);
  return !order_.finished(record.stream, record.place.call);
}

LaunchRecord* Launches::behind(const Violation& violation) {
  // Among unfinished launches the first is the cause; among finished ones the last is the likeliest.
  const auto rank = [&](const LaunchRecord& record) {
    const bool unfinished = pending(record);
    return std::tuple(agrees(record, violation), unfinished, unfinished ? ~record.place.call : record.place.call);
  };
  LaunchRecord* best = nullptr;
  decltype(rank(*best)) best_rank;
  for (LaunchSite* site : by_kernel_[violation.kernel]) {
    for (LaunchRecord& record : site->records) {
      const auto record_rank = rank(record);
      if (best != nullptr && record_rank <= best_rank) continue;
      best = &record;
      best_rank = record_rank;
    }
  }
  return best;
}

std::vector<LaunchRecord*> Launches::suspects() {
  const auto suspect = [&](const LaunchRecord& record) {
    if (!pending(record) || (record.captured && !graph_.place)) return false;
    if (faulted_.faulted) {
      return record.launch.kernel == faulted_.kernel && (record.captured || record.place.call >= faulted_.call);
    }
    const auto traced = traced_.find(record.stream);
    return record.captured || traced == traced_.end() || traced->second < record.place.call;
  };
  std::vector<LaunchRecord*> records;
  for (auto& [key, site] : sites_) {
    for (LaunchRecord& record : site.records) {
      if (suspect(record)) records.push_back(&record);
    }
  }
  std::sort(records.begin(), records.end(), [](auto* a, auto* b) { return a->place.call < b->place.call; });
  if (faulted_.faulted && !records.empty() && records.front()->place.call == faulted_.call) records.resize(1);
  faulted_ = {};
  return records;
}

std::vector<const LaunchRecord*> Launches::since(CallId call) const {
  std::vector<const LaunchRecord*> records;
  for (const auto& [key, site] : sites_) {
    if (site.last().place.call > call) records.push_back(&site.last());
  }
  return records;
}

}  // namespace cuvet::rules
