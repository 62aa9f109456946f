#pragma once

#include <array>
#include <atomic>

#include "interposer/events.h"

namespace cuvet {

// Allows slow work the first few times for each stack and subject. Pairs that collide share their turns.
class Ration {
 public:
  bool take(StackId stack, std::uint32_t subject) {
    constexpr std::uint8_t kTurns = 16;
    std::atomic<std::uint8_t>& taken = taken_[(stack + subject * 40503) % taken_.size()];
    return taken.load(std::memory_order_relaxed) < kTurns && taken++ < kTurns;
  }

 private:
  std::array<std::atomic<std::uint8_t>, 1 << 16> taken_{};
};

}  // namespace cuvet
