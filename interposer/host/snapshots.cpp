#include "interposer/host/snapshots.h"

#include "interposer/memory/host_memory.h"

namespace cuvet {
namespace {

void copy_memory(Snapshot& snapshot, Address start, std::size_t size) {
  MemoryCopy copy{start, Bytes(size)};
  copy.bytes.resize(read_safely(start, copy.bytes.data(), size));
  snapshot.memory.push_back(std::move(copy));
}

}  // namespace

Snapshot make_snapshot(CallId call, StackId stack, std::vector<FrameState> frames) {
  // Compilers put a frame's arrays in its middle or at one end, and its pointers at the ends.
  constexpr std::size_t kEndSize = 4096, kRedZone = 128, kStackPointer = 7;
  Snapshot snapshot{call, stack, std::move(frames)};
  for (const FrameState& frame : snapshot.frames) {
    const Address low = frame.registers[kStackPointer] - (snapshot.memory.empty() ? kRedZone : 0);
    if (frame.cfa <= low) continue;
    if (frame.cfa - low <= 2 * kEndSize) {
      copy_memory(snapshot, low, frame.cfa - low);
    } else {
      copy_memory(snapshot, low, kEndSize);
      copy_memory(snapshot, frame.cfa - kEndSize, kEndSize);
    }
  }
  return snapshot;
}

}  // namespace cuvet
