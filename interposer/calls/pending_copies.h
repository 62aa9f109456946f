#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "interposer/events.h"
#include "interposer/memory/host_memory.h"

namespace cuvet {

// Sees the host touch the pinned buffer of an asynchronous copy too early, by protecting its pages until the program
// has waited for the copy. Order comes from the calls alone, never from timing; wherever a call might order the copy in
// a way that is not followed here, the watch ends.
class PendingCopies {
 public:
  // Pinned allocations are padded to this, so that no two share a page.
  static constexpr std::uint64_t kPageSize = 4096;

  struct Hit {
    CallId copy = 0;  // 0 if the access was harmless, or the watch has just ended
    StackId stack = 0;
  };

  void before_call(const CallEntered& call);
  void after_success(const CallEntered& call);

  // For a fault: if a watch caused it, ends that watch.
  std::optional<Hit> release_page(Address address);

  bool any() const { return count_.load(std::memory_order_relaxed) != 0; }

 private:
  struct Watch {
    Hit hit;
    Range copied, pages;
    std::vector<StreamId> streams;  // whose later work comes after the copy
    std::vector<std::uint64_t> events;
  };

  void watch(const CallEntered& call, const Pointer& host, std::uint64_t size, bool host_may_read);
  void follow_order(const CallEntered& call);
  template <typename Predicate>
  void release_if(Predicate ended);

  std::mutex mutex_;
  std::vector<Watch> watches_;
  std::atomic<std::size_t> count_ = 0;
  std::unordered_map<StackId, int> watches_by_stack_;
  // A thread may fault just before another ends the watch.
  std::array<Range, 16> lately_released_;
  std::size_t release_count_ = 0;
};

}  // namespace cuvet
