#include "interposer/cpu/executor/frame.h"

#include <algorithm>
#include <new>

namespace cuvet::cpu {

Frame* FramePool::take(const Routine& routine) {
  const uint32_t size_class = std::bit_width(routine.register_bytes / sizeof(CacheLine));
  std::vector<Frame*>& spare = spare_[size_class];
  if (spare.empty()) {
    std::vector<CacheLine>& lines = memory_.emplace_back(size_t{1} << size_class);
    spare.push_back(new (&lines.back()) Frame{.size_class = size_class});
  }
  Frame* frame = spare.back();
  spare.pop_back();
  frame->routine = &routine;
  return frame;
}

bool LocalMemory::reach(DeviceAddress top) {
  if (top - kStackBegin > kMaxStackBytes) return false;
  size_ = std::max(size_, round_up(top - kBegin + kSlackBytes, kSlackBytes));
  if (const size_t lines = size_ * kWarpSize / sizeof(CacheLine); lines > lines_.size()) lines_.resize(lines);
  return true;
}

}  // namespace cuvet::cpu
