#pragma once

// Copies of a stack's frames, from which the cuvet process reads variables.

#include "interposer/events.h"

namespace cuvet {

Snapshot make_snapshot(CallId call, StackId stack, std::vector<FrameState> frames);
constexpr std::size_t kSnapshotFrames = 12;

}  // namespace cuvet
