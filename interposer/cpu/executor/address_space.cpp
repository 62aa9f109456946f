#include "interposer/cpu/executor/address_space.h"

#include <sys/mman.h>

#include <mutex>
#include <new>

#include "interposer/cpu/executor/op.h"

namespace cuvet::cpu {
namespace {

bool continues(const Span& first, const Span& second) {
  return first.end() == second.begin && first.bytes + first.size == second.bytes;
}

}  // namespace

DeviceAddress parameter_window() {
  static const DeviceAddress window = [] {
    void* range = mmap(nullptr, 2 * kWindowBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) throw std::bad_alloc();
    return round_up(reinterpret_cast<DeviceAddress>(range), kWindowBytes);
  }();
  return window;
}

void AddressSpace::map(Span span) {
  if (span.size == 0) return;
  const std::lock_guard lock(mutex_);
  cut(span.begin, span.end());
  if (const auto before = spans_.find(span.begin); before != spans_.end() && continues(before->second, span)) {
    span = {before->second.begin, before->second.size + span.size, before->second.bytes};
    spans_.erase(before);
  }
  if (const auto after = spans_.upper_bound(span.end()); after != spans_.end() && continues(span, after->second)) {
    span.size += after->second.size;
    spans_.erase(after);
  }
  spans_[span.end()] = span;
  ++generation_;
}

void AddressSpace::unmap(DeviceAddress address, uint64_t size) {
  if (size == 0) return;
  const std::lock_guard lock(mutex_);
  cut(address, address + size);
  ++generation_;
}

void AddressSpace::cut(DeviceAddress begin, DeviceAddress end) {
  for (auto next = spans_.upper_bound(begin); next != spans_.end() && next->second.begin < end;) {
    const Span old = next->second;
    next = spans_.erase(next);
    if (old.begin < begin) spans_[begin] = {old.begin, begin - old.begin, old.bytes};
    if (old.end() > end) spans_[old.end()] = {end, old.end() - end, old.at(end)};
  }
}

Span AddressSpace::find(DeviceAddress address) const {
  const std::shared_lock lock(mutex_);
  const auto found = spans_.upper_bound(address);
  return found != spans_.end() && found->second.holds(address) ? found->second : Span{};
}

Span SpanCache::find(DeviceAddress address) {
  Span& entry = spans_[index(address)];
  if (!entry.holds(address)) {
    std::swap(entry, previous_);
    if (!entry.holds(address)) entry = space_.find(address);
  }
  return entry;
}

void SpanCache::drop_stale() {
  if (const uint64_t now = space_.generation(); now != generation_) {
    generation_ = now;
    spans_.fill({});
    previous_ = {};
  }
}

}  // namespace cuvet::cpu
