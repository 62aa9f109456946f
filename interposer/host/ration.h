#pragma once

#include <array>
#include <atomic>

#include "interposer/events.h"

namespace cuvet {

// True for the first `turns` callers. After them it only reads, so threads do not fight over the counter.
template <typename Count>
bool take_turn(std::atomic<Count>& taken, std::size_t turns) {
  return taken.load(std::memory_order_relaxed) < turns && taken++ < turns;
}

// Allows slow work the first few times for each stack and subject. Pairs that collide share their turns.
class Ration {
 public:
  bool take(StackId stack, std::uint32_t subject) {
    constexpr std::uint8_t kTurns = 16;
    return take_turn(taken_[(stack + subject * 40503) % taken_.size()], kTurns);
  }

 private:
  std::array<std::atomic<std::uint8_t>, 1 << 16> taken_{};
};

}  // namespace cuvet
