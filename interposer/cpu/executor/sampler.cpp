#include "interposer/cpu/executor/sampler.h"

#include <cstring>

#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

using AddressMode = Texture::AddressMode;
using Kind = ImageFormat::Kind;
using Index = std::array<int64_t, 3>;

// Weights have eight fractional bits.
constexpr int kWeightBits = 8;
constexpr int64_t kWholeWeight = 1 << kWeightBits;

bool gives_floats(const Texture& texture) { return texture.format.kind == Kind::Float || texture.normalized_read; }

uint32_t decode_channel(const Texture& texture, const std::byte* bytes) {
  const ImageFormat& format = texture.format;
  uint32_t bits = 0;
  std::memcpy(&bits, bytes, std::min<size_t>(format.channel_bytes, sizeof bits));
  if (format.channel_bytes >= sizeof bits) return bits;
  if (format.kind == Kind::Float) return std::bit_cast<uint32_t>(Half::widen(bits));
  const unsigned spare = 32 - 8 * format.channel_bytes;
  const int32_t value = format.kind == Kind::Signed ? static_cast<int32_t>(bits << spare) >> spare : bits;
  if (!texture.normalized_read) return value;
  const auto largest = static_cast<float>(UINT32_MAX >> (spare + (format.kind == Kind::Signed)));
  return std::bit_cast<uint32_t>(std::max(-1.0F, static_cast<float>(value) / largest));
}

// Negative for the border.
int64_t wrap_index(int64_t index, int64_t size, AddressMode mode) {
  if (index >= 0 && index < size) return index;
  if (mode == AddressMode::Border || size == 0) return -1;
  if (mode == AddressMode::Clamp) return index < 0 ? 0 : size - 1;
  const int64_t period = mode == AddressMode::Wrap ? size : 2 * size;
  const int64_t folded = (index % period + period) % period;
  return folded < size ? folded : period - 1 - folded;
}

// Each axis in turn splits every weight in two, so that they stay whole numbers and keep their sum.
std::array<int64_t, 8> corner_weights(const Index& fixed) {
  std::array<int64_t, 8> weights{kWholeWeight};
  for (unsigned split = 0; const unsigned axis : {2, 0, 1}) {
    for (unsigned corner = 0; corner < weights.size(); ++corner) {
      if ((corner & ~split) != 0) continue;
      const int64_t far = (weights[corner] * (fixed[axis] & (kWholeWeight - 1)) + kWholeWeight / 2) >> kWeightBits;
      weights[corner | 1U << axis] = far;
      weights[corner] -= far;
    }
    split |= 1U << axis;
  }
  return weights;
}

// A direction becomes a face, and a point on it.
TexturePoint project_on_cube(TexturePoint point) {
  const auto [x, y, z] = std::bit_cast<std::array<float, 3>>(point.coordinates);
  const unsigned axis = std::abs(z) >= std::max(std::abs(x), std::abs(y)) ? 2 : std::abs(y) >= std::abs(x) ? 1 : 0;
  const float major = axis == 0 ? x : axis == 1 ? y : z, sign = major < 0 ? -1 : 1;
  const float s = axis == 0 ? -sign * z : axis == 1 ? x : sign * x, t = axis == 1 ? sign * z : -y;
  const auto on_face = [&](float value) { return std::bit_cast<uint32_t>((value / std::abs(major) + 1) / 2); };
  point.coordinates = {on_face(s), on_face(t), 0};
  point.layer = 6 * point.layer + 2 * axis + (major < 0);
  point.dimensions = 2;
  return point;
}

class LevelSampler {
 public:
  LevelSampler(const Texture& texture, const TexturePoint& point, size_t level)
      : texture_(texture), image_(texture.levels[level]), point_(point.is_cube ? project_on_cube(point) : point) {
    // A line is sampled as a plane one texel high, at its edge, where a border shows.
    point_.dimensions = std::max(point_.dimensions, 2U);
  }

  Texel sample() const {
    if (!texture_.linear_filter || point_.is_integer || !gives_floats(texture_)) {
      Index index{};
      for (unsigned axis = 0; axis < point_.dimensions; ++axis) {
        index[axis] = point_.is_integer ? static_cast<int32_t>(point_.coordinates[axis]) : std::floor(position(axis));
      }
      return fetch(index);
    }
    std::array<double, 4> sum{};
    const Index fixed = fixed_position();
    const std::array<int64_t, 8> weights = corner_weights(fixed);
    for (unsigned corner = 0; corner < weights.size(); ++corner) {
      if (weights[corner] == 0) continue;
      const double weight = static_cast<double>(weights[corner]) / kWholeWeight;
      const Texel texel = fetch_corner(fixed, corner);
      for (unsigned channel = 0; channel < 4; ++channel) sum[channel] += weight * std::bit_cast<float>(texel[channel]);
    }
    Texel blended;
    for (unsigned channel = 0; channel < 4; ++channel)
      blended[channel] = std::bit_cast<uint32_t>(static_cast<float>(sum[channel]));
    return blended;
  }

  Texel gather(unsigned channel) const {
    const Index fixed = fixed_position();
    const auto at = [&](unsigned corner) { return fetch_corner(fixed, corner)[channel]; };
    return {at(2), at(3), at(1), at(0)};
  }

 private:
  int64_t size(unsigned axis) const { return axis == 0 ? image_.width : axis == 1 ? image_.height : image_.depth; }

  // In texels.
  double position(unsigned axis) const {
    constexpr double kFar = 0x1p40;
    const double coordinate = std::bit_cast<float>(point_.coordinates[axis]);
    const double scale = texture_.normalized_coordinates || point_.is_cube ? static_cast<double>(size(axis)) : 1;
    return std::isnan(coordinate) ? 0 : std::clamp(std::clamp(coordinate, -kFar, kFar) * scale, -kFar, kFar);
  }

  // From the centre of the first texel.
  Index fixed_position() const {
    Index fixed{};
    for (unsigned axis = 0; axis < point_.dimensions; ++axis)
      fixed[axis] = std::floor((position(axis) - 0.5) * kWholeWeight + 0.5);
    return fixed;
  }

  Texel fetch_corner(Index fixed, unsigned corner) const {
    for (unsigned axis = 0; axis < point_.dimensions; ++axis)
      fixed[axis] = (fixed[axis] >> kWeightBits) + (corner >> axis & 1);
    return fetch(fixed);
  }

  // Only normalised coordinates can wrap or mirror.
  AddressMode address_mode(unsigned axis) const {
    if (texture_.linear_memory) return AddressMode::Border;
    const AddressMode mode = texture_.address_modes[axis];
    return texture_.normalized_coordinates || mode == AddressMode::Border ? mode : AddressMode::Clamp;
  }

  Texel fetch(Index index) const {
    for (unsigned axis = 0; axis < point_.dimensions; ++axis) {
      index[axis] = wrap_index(index[axis], size(axis), address_mode(axis));
      if (index[axis] < 0) return texture_.linear_memory ? Texel{} : std::bit_cast<Texel>(texture_.border_color);
    }
    if (point_.dimensions < 3) index[2] = std::min(point_.layer, std::max(image_.depth, 1U) - 1);
    const ImageFormat& format = texture_.format;
    const std::byte* bytes = image_.bytes + index[2] * image_.slice_pitch + index[1] * image_.row_pitch +
                             index[0] * format.channels * format.channel_bytes;
    Texel texel{};
    for (unsigned channel = 0; channel < std::min(format.channels, 4U); ++channel) {
      texel[channel] = decode_channel(texture_, bytes + channel * format.channel_bytes);
    }
    return texel;
  }

  const Texture& texture_;
  const Image& image_;
  TexturePoint point_;
};

}  // namespace

Texel sample(const Texture& texture, const TexturePoint& point) {
  if (texture.levels.size() == 1) return LevelSampler(texture, point, 0).sample();
  const float wanted = std::fmin(std::fmax(point.level + texture.level_bias, texture.min_level), texture.max_level);
  const float level = std::fmin(std::fmax(wanted, 0.0F), static_cast<float>(texture.levels.size() - 1));
  if (!texture.linear_level_filter || !gives_floats(texture))
    return LevelSampler(texture, point, std::lround(level)).sample();
  Texel texel = LevelSampler(texture, point, std::floor(level)).sample();
  const Texel coarser = LevelSampler(texture, point, std::ceil(level)).sample();
  const float weight = std::floor((level - std::floor(level)) * kWholeWeight) / kWholeWeight;
  for (unsigned channel = 0; channel < 4; ++channel) {
    texel[channel] = std::bit_cast<uint32_t>(
        std::lerp(std::bit_cast<float>(texel[channel]), std::bit_cast<float>(coarser[channel]), weight));
  }
  return texel;
}

Texel gather(const Texture& texture, const TexturePoint& point, unsigned channel) {
  return LevelSampler(texture, point, 0).gather(channel);
}

}  // namespace cuvet::cpu
