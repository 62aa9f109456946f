#include "interposer/calls/pending_copies.h"

#include <sys/mman.h>

#include <algorithm>

#include "interposer/calls/resolver.h"
#include "interposer/memory/rounding.h"

namespace cuvet {
namespace {

constexpr int kWatchesPerStack = 3;
constexpr std::size_t kMostWatches = 64;
// Protecting a page takes time, so of a large buffer only the two ends are watched.
constexpr std::uint64_t kEndSize = 256 << 10;

bool protect(Range pages, int access) {
  return mprotect(reinterpret_cast<void*>(pages.start), pages.end - pages.start, access) == 0;
}

bool has(const std::vector<std::uint64_t>& ids, std::uint64_t id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

// Every stream is taken to synchronise with the legacy default stream, as most do.
bool comes_after(const std::vector<StreamId>& streams, StreamId stream) {
  return stream == kLegacyStream || has(streams, stream) || has(streams, kLegacyStream);
}

bool is_pinned(const Pointer& pointer) { return pointer.kind == MemoryKind::Pinned && !pointer.freed; }

bool reaches_host(const Pointer& pointer) { return is_pinned(pointer) || pointer.kind == MemoryKind::Managed; }

}  // namespace

template <typename Predicate>
void PendingCopies::release_if(Predicate ended) {
  std::erase_if(watches_, [&](const Watch& watch) {
    if (!ended(watch)) return false;
    protect(watch.pages, PROT_READ | PROT_WRITE);
    lately_released_[release_count_++ % lately_released_.size()] = watch.pages;
    return true;
  });
  count_ = watches_.size();
}

void PendingCopies::before_call(const CallEntered& call) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  const Operation& operation = call.operation;
  const auto release_touched = [&](const Pointer& pointer, std::uint64_t size) {
    release_if([&](const Watch& w) { return pointer.address < w.pages.end && w.pages.start < pointer.address + size; });
  };
  if (const auto* copy = std::get_if<Copy>(&operation)) {
    release_touched(copy->to.pointer, std::max(copy->to.span(copy->extent), sizeof(Address)));
    release_touched(copy->from.pointer, std::max(copy->from.span(copy->extent), sizeof(Address)));
  } else if (const auto* fill = std::get_if<Memset>(&operation)) {
    release_touched(fill->to.pointer, std::max(fill->to.span(fill->extent), sizeof(Address)));
  } else if (const auto* launch = std::get_if<Launch>(&operation)) {
    // Such a kernel can tell the host that the copy is done.
    if (std::any_of(launch->words.begin(), launch->words.end(), [](const Word& w) { return reaches_host(w.value); })) {
      release_if([&](const Watch& watch) { return comes_after(watch.streams, call.stream); });
    }
  } else if (!std::holds_alternative<Wait>(operation) && !std::holds_alternative<RecordEvent>(operation) &&
             !std::holds_alternative<StreamWaitsForEvent>(operation)) {
    // Allocations and frees may wait for the device, and graphs and callbacks may do anything.
    release_if([](const Watch&) { return true; });
  }
}

void PendingCopies::after_success(const CallEntered& call) {
  const auto* copy = std::get_if<Copy>(&call.operation);
  const bool pending = copy != nullptr && call.asynchronous && copy->to.span(copy->extent) == copy->extent.width &&
                       is_pinned(copy->to.pointer) != is_pinned(copy->from.pointer);
  if (call.captured || (!pending && !any())) return;
  const std::lock_guard lock(mutex_);
  follow_order(call);
  if (!pending) return;
  const bool upload = is_pinned(copy->from.pointer);
  const Region& host = upload ? copy->from : copy->to;
  const Region& device = upload ? copy->to : copy->from;
  if (is_device_only(device.pointer.kind) || device.opaque) watch(call, host.pointer, copy->extent.width, upload);
}

void PendingCopies::follow_order(const CallEntered& call) {
  const Operation& operation = call.operation;
  const auto* wait = std::get_if<Wait>(&operation);
  const auto* copy = std::get_if<Copy>(&operation);
  const bool copy_waits = copy != nullptr && (!call.asynchronous || is_pageable(copy->to.pointer.kind) ||
                                              is_pageable(copy->from.pointer.kind));
  if (wait != nullptr && wait->scope != Wait::For::Stream) {
    release_if([&](const Watch& watch) { return wait->scope == Wait::For::Device || has(watch.events, wait->event); });
  } else if (wait != nullptr || copy_waits || (std::holds_alternative<Memset>(operation) && !call.asynchronous)) {
    release_if([&](const Watch& watch) { return comes_after(watch.streams, call.stream); });
  }
  const auto* record = std::get_if<RecordEvent>(&operation);
  const auto* waits_for = std::get_if<StreamWaitsForEvent>(&operation);
  for (Watch& watch : watches_) {
    if (!comes_after(watch.streams, call.stream) && (waits_for == nullptr || !has(watch.events, waits_for->event)))
      continue;
    if (!has(watch.streams, call.stream)) watch.streams.push_back(call.stream);
    if (record != nullptr && !has(watch.events, record->event)) watch.events.push_back(record->event);
  }
}

void PendingCopies::watch(const CallEntered& call, const Pointer& host, std::uint64_t size, bool host_may_read) {
  int& made = watches_by_stack_[call.stack];
  if (made == kWatchesPerStack || watches_.size() >= kMostWatches) return;
  ++made;
  if (size > host.size - host.offset() || cuda_allocations().family_of(host.base) != Family::HostAlloc) return;
  // A system call on a protected page fails with no signal, so the pages must hold nothing but the copy's bytes.
  const Range copied{host.address, host.address + size};
  const bool to_the_end = copied.end == host.base + host.size && host.base % kPageSize == 0;
  const Range pages{round_up(copied.start, kPageSize),
                    to_the_end ? round_up(copied.end, kPageSize) : round_down(copied.end, kPageSize)};
  if (pages.start >= pages.end) return;
  const std::optional<Pointer> neighbour = cuda_allocations().find(round_up(copied.end, kPageSize) - 1);
  if (to_the_end && neighbour && !neighbour->freed && neighbour->base != host.base) return;

  std::vector<Range> parts = {pages};
  if (pages.end - pages.start > 2 * kEndSize)
    parts = {{pages.start, pages.start + kEndSize}, {pages.end - kEndSize, pages.end}};
  for (const Range part : parts) {
    if (protect(part, host_may_read ? PROT_READ : PROT_NONE))
      watches_.push_back({{call.id, call.stack}, copied, part, {call.stream}});
  }
  count_ = watches_.size();
}

std::optional<PendingCopies::Hit> PendingCopies::release_page(Address address) {
  const std::lock_guard lock(mutex_);
  const auto holds = [&](const Watch& watch) { return watch.pages.contains(address); };
  if (const auto watch = std::find_if(watches_.begin(), watches_.end(), holds); watch != watches_.end()) {
    const Hit hit = watch->hit;
    const bool in_copy = watch->copied.contains(address);
    release_if([&](const Watch& other) { return other.hit.copy == hit.copy; });
    return in_copy ? hit : Hit{};
  }
  // Once for each thread and address: if it faults again, the cause is not ours.
  static thread_local Address retried;
  const bool ours = std::any_of(lately_released_.begin(), lately_released_.end(),
                                [&](const Range& pages) { return pages.contains(address); });
  return ours && std::exchange(retried, address) != address ? std::optional(Hit{}) : std::nullopt;
}

}  // namespace cuvet
