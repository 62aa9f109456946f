#include "interposer/host/stacks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "interposer/host/objects.h"
#include "interposer/host/python_line.h"
#include "interposer/host/ration.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"
#include "interposer/host/unwinder.h"
#include "interposer/memory/host_heap.h"
#include "interposer/memory/host_memory.h"

namespace cuvet {
namespace {

constexpr std::size_t kMostStacks = 1 << HostHeap::kStackBits;
constexpr std::size_t kOwnFrames = 16;
constexpr int kSnapshotsPerStack = 4;

struct StoredStack {
  std::uint64_t hash;
  StackId next;  // in the same bucket
  std::uint32_t first_frame;
  std::uint8_t depth;
  bool faulted;
  bool announced_flag;
  int snapshot_count;
  unsigned unwind_count;

  std::atomic_ref<bool> announced() { return std::atomic_ref(announced_flag); }
  std::atomic_ref<unsigned> times_unwound() { return std::atomic_ref(unwind_count); }
  std::atomic_ref<int> snapshots_left() { return std::atomic_ref(snapshot_count); }
};
// Or every process would write the whole table at start-up.
static_assert(std::is_trivial_v<StoredStack>);

// Static arrays: only the pages in use take memory, and nothing here may call malloc.
std::array<std::atomic<StackId>, 1 << 15> buckets;
std::array<StoredStack, kMostStacks> stacks;
std::array<Address, kMostStacks * 16> all_frames;
std::atomic<std::size_t> stack_count, frame_count;
constinit std::mutex announcing;
constinit StackMemo memo;

std::span<const Address> frames_of(const StoredStack& stack) { return {&all_frames[stack.first_frame], stack.depth}; }

// `part_of` picks the frames that matter.
template <typename Pick>
CallSite unwind(Pick part_of) {
  std::array<Address, kDeepestStack + kOwnFrames> buffer;
  const std::span<const Address> frames = part_of(return_addresses(buffer));
  if (frames.empty()) return {};
  return {intern_stack(frames, false), frames[0]};
}

auto frames_starting_at(const Address& return_address) {
  return [&](std::span<const Address> frames) -> std::span<const Address> {
    const auto first = std::find(frames.begin(), frames.end(), return_address);
    return first != frames.end() ? std::span(first, frames.end()) : std::span(&return_address, 1);
  };
}

// Where the return addresses lie, from the one at `base` outwards. None if one is not at the top of its frame, as after
// a signal.
std::vector<StackMemo::Slot> slots_from(Address base, Address end) {
  std::vector<StackMemo::Slot> slots;
  Address place = base;
  for (const FrameState& frame : frames_from(*reinterpret_cast<const Address*>(base), kDeepestStack + kOwnFrames)) {
    const bool is_near = Range{base, std::min(end, base + UINT32_MAX)}.contains(place);
    if (!is_near || *reinterpret_cast<const Address*>(place) != frame.pc) return {};
    slots.push_back({static_cast<std::uint32_t>(place - base), frame.pc});
    place = frame.cfa - sizeof(Address);
  }
  return slots;
}

template <typename Pick>
[[gnu::noinline]] CallSite recall_or_unwind(Pick part_of) {
  const Address base = reinterpret_cast<Address>(__builtin_dwarf_cfa()) - sizeof(Address);
  const Range stack = this_thread.handling_fault ? Range{} : stack_of_this_thread();
  if (!stack.contains(base)) return unwind(part_of);
  if (const std::optional<CallSite> known = memo.recall(base, stack.end)) return *known;
  const CallSite site = unwind(part_of);
  // Finding the slots costs as much as many unwinds, so a stack whose frames keep changing size is tried ever less.
  constexpr unsigned kLeastUnwinds = 8;
  const unsigned times = site.id != 0 ? ++stacks[site.id].times_unwound() : 0;
  if (times >= kLeastUnwinds && std::has_single_bit(times))
    memo.remember(base, stack.end, slots_from(base, stack.end), site);
  return site;
}

}  // namespace

StackId intern_stack(std::span<const Address> frames, bool faulted) {
  frames = frames.first(std::min(frames.size(), kDeepestStack));
  std::uint64_t hash = faulted ? 1 : 0;
  for (const Address frame : frames) hash = (hash ^ hash >> 29 ^ frame) * 0x9e3779b97f4a7c15;
  std::atomic<StackId>& bucket = buckets[(hash >> 40) % buckets.size()];
  StackId head = bucket.load(std::memory_order_acquire);
  for (StackId id = head; id != 0; id = stacks[id].next) {
    const std::span<const Address> known = frames_of(stacks[id]);
    if (stacks[id].hash == hash && std::equal(frames.begin(), frames.end(), known.begin(), known.end())) return id;
  }

  // Two threads may add the same stack at once; it then has two ids, which does no harm.
  const std::size_t id = ++stack_count, first = frame_count.fetch_add(frames.size());
  if (id >= kMostStacks || first + frames.size() >= all_frames.size()) {
    if (session_connected() && !stacks[0].announced().exchange(true)) {
      publish_event(Gap{"the program has more distinct call stacks than cuvet keeps, so later calls have no place"});
    }
    return 0;
  }
  std::copy(frames.begin(), frames.end(), &all_frames[first]);
  StoredStack& stack = stacks[id];
  stack.hash = hash;
  stack.first_frame = first;
  stack.depth = frames.size();
  stack.faulted = faulted;
  do {
    stack.next = head;
  } while (!bucket.compare_exchange_weak(head, id));
  return id;
}

CallSite capture_stack(Address return_address) { return unwind(frames_starting_at(return_address)); }

CallSite capture_stack_of_call(Address return_address) { return recall_or_unwind(frames_starting_at(return_address)); }

CallSite capture_stack_of_traced_call(bool runtime_call) {
  return recall_or_unwind([=](std::span<const Address> frames) {
    auto first = std::find_if_not(frames.begin(), frames.end(), is_tool_code);
    // The runtime's function calls into the tools interface itself, so it has exactly one frame.
    if (runtime_call && first != frames.end()) ++first;
    return std::span(first, frames.end());
  });
}

StackId announced(StackId id) {
  StoredStack& stack = stacks[id];
  if (id == 0 || stack.announced().load(std::memory_order_acquire)) return id;
  announce_objects();
  const std::lock_guard lock(announcing);
  if (stack.announced()) return id;
  const std::span<const Address> frames = frames_of(stack);
  publish_event(StackSeen{.id = id, .frames = {frames.begin(), frames.end()}, .faulted = stack.faulted});
  const std::optional<HostObject> caller = frames.empty() ? std::nullopt : object_at(frames[0]);
  stack.snapshots_left() = caller && !caller->library ? kSnapshotsPerStack : 0;
  stack.announced() = true;
  return id;
}

Pointer announced(const Pointer& pointer) {
  announced(pointer.allocated_at);
  return pointer;
}

StackId with_python_line(StackId id, std::uint32_t subject) {
  static constinit Ration ration;
  if (id == 0 || !is_python_process() || !ration.take(id, subject)) return id;
  const std::optional<PythonLine> place = current_python_line();
  if (!place) return id;

  const std::lock_guard lock(announcing);
  StackId& twin = immortal<std::map<std::pair<StackId, PythonLine>, StackId>>()[{id, *place}];
  if (twin == 0) {
    const std::size_t next = ++stack_count;
    if (next >= kMostStacks) return id;
    twin = next;
    stacks[twin].announced() = true;
    stacks[twin].snapshots_left() = stacks[id].snapshots_left().load();
    const std::span<const Address> frames = frames_of(stacks[id]);
    publish_event(
        StackSeen{twin, {frames.begin(), frames.end()}, stacks[id].faulted, place->file, place->line, place->function});
  }
  return twin;
}

bool deserves_snapshot(StackId stack) {
  const std::atomic_ref<int> left = stacks[stack].snapshots_left();
  return left.load(std::memory_order_relaxed) > 0 && left-- > 0;
}

}  // namespace cuvet
