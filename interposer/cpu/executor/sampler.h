// Reads a texture at a point, as the texture unit does.
#pragma once

#include "interposer/cpu/executor/executor.h"

namespace cuvet::cpu {

// Four channels, as the bits of integers or floats.
using Texel = std::array<uint32_t, 4>;

struct TexturePoint {
  unsigned dimensions = 1;
  std::array<uint32_t, 3> coordinates{};  // The bits of floats, or else integers.
  bool is_integer = false;
  bool is_cube = false;
  uint32_t layer = 0;
  float level = 0;
};

Texel sample(const Texture& texture, const TexturePoint& point);
// One channel of each of the four texels that a bilinear sample would blend.
Texel gather(const Texture& texture, const TexturePoint& point, unsigned channel);

}  // namespace cuvet::cpu
