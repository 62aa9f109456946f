#include "src/debuginfo/read_extent.h"

#include <utility>

namespace cuvet::debuginfo {

namespace {

// Empty unless it jumps back.
Range loop_closed_by(const Instruction& branch) {
  return branch.is_jump() ? Range{branch.absolute(branch.operands[0]).value_or(branch.next()), branch.next()} : Range{};
}

}  // namespace

void ReadExtent::note_read(Address site, Address address, std::uint64_t width) {
  sites_.insert(site);
  if (std::exchange(last_site_, site) != site) loop_end_ = 0;
  width_ = width;
  reach(address - buffer_.begin + width);
}

void ReadExtent::note_lost_read(Address site) {
  if (sites_.contains(site)) advancing_.insert(site);
}

void ReadExtent::note_comparison(const Step& step, std::uint64_t one, std::uint64_t other) {
  const auto branch = last_site_ != 0 ? decode(*step.place.object, step.instruction.next()) : std::nullopt;
  if (!branch) return;
  const bool is_pointer = buffer_.contains(std::min(one, other));
  const Address origin = is_pointer ? buffer_.begin : 0;
  const std::uint64_t counter = std::min(one, other) - origin;
  const bool inclusive = branch->is(ZYDIS_MNEMONIC_JLE) || branch->is(ZYDIS_MNEMONIC_JBE);
  const std::uint64_t limit = std::max(one, other) - origin + (inclusive && !is_pointer ? 1 : 0);
  if (counter == 0 || loop_tests_.contains(step.instruction.address)) return;

  if (loop_end_ != 0) {
    if (const Range loop = loop_closed_by(*branch); !loop.contains(last_site_) || repeats_call(loop)) return;
    loop_end_ *= (limit + counter - 1) / counter;
  } else if (is_pointer || (counter == width_ && counter != 1)) {
    loop_end_ = limit;
  } else if (counter == 1 || counter * width_ <= end_) {
    loop_end_ = limit * width_;
  } else {
    return;
  }
  loop_tests_.insert(step.instruction.address);
  Loops& loops = loops_[last_site_];
  loops = {std::max(loops.end, loop_end_), loops.counted + 1};
}

std::uint64_t ReadExtent::end() const {
  std::uint64_t furthest = end_;
  for (const auto& [site, loops] : loops_) {
    // Otherwise the read is made once, and the loop after it is about something else.
    if (advances(site)) furthest = std::max(furthest, loops.end);
  }
  return furthest;
}

bool ReadExtent::repeats_call(const Range& loop) const {
  return std::ranges::any_of(stack_.returns, [&](const CodeAddress& call) { return loop.contains(call.address - 1); });
}

bool ReadExtent::may_poll(Object& object, bool decides) const {
  for (const Address site : sites_) {
    // One sweep over the elements needs no known end if their values cannot end it.
    const auto known = loops_.find(site);
    int allowed = std::max(known != loops_.end() ? known->second.counted : 0, decides ? 0 : 1);
    for (const Instruction& branch : Instructions(object, object.file().function_around(site))) {
      const Range loop = loop_closed_by(branch);
      if (!loop.contains(site)) continue;
      if (repeats_call(loop)) {
        if (decides && !advances(site)) return true;
      } else if (!advances(site) || --allowed < 0) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace cuvet::debuginfo
