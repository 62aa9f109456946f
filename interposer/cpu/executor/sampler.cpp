#include "interposer/cpu/executor/sampler.h"

#include "interposer/cpu/executor/floats.h"

namespace cuvet::cpu {
namespace {

using AddressMode = Texture::AddressMode;
using Kind = ImageFormat::Kind;

// Weights have eight fractional bits.
constexpr int kWeightBits = 8;
constexpr int64_t kWholeWeight = 1 << kWeightBits;

bool gives_floats(const Texture& texture) { return texture.format.kind == Kind::Float || texture.normalized_read; }

uint32_t decode_channel(const Texture& texture, const std::byte* bytes) {
  const ImageFormat& format = texture.format;
  if (format.channel_bytes >= 4) return *reinterpret_cast<const uint32_t*>(bytes);
  const uint32_t bits =
      format.channel_bytes == 2 ? *reinterpret_cast<const uint16_t*>(bytes) : static_cast<uint8_t>(*bytes);
  if (format.kind == Kind::Float) return std::bit_cast<uint32_t>(Half::widen(bits));
  const unsigned spare = 32 - 8 * format.channel_bytes;
  const int32_t value = format.kind == Kind::Signed ? static_cast<int32_t>(bits << spare) >> spare : bits;
  if (!texture.normalized_read) return value;
  const auto largest = static_cast<float>(UINT32_MAX >> (spare + (format.kind == Kind::Signed)));
  return std::bit_cast<uint32_t>(std::max(-1.0F, static_cast<float>(value) / largest));
}

// For an index outside the image; negative for the border.
int64_t wrap_index(int64_t index, int64_t size, AddressMode mode) {
  if (mode == AddressMode::Border || size == 0) return -1;
  if (mode == AddressMode::Clamp) return index < 0 ? 0 : size - 1;
  const int64_t period = mode == AddressMode::Wrap ? size : 2 * size;
  const int64_t folded = (index % period + period) % period;
  return folded < size ? folded : period - 1 - folded;
}

int64_t floor_of(double value) {
  const auto whole = static_cast<int64_t>(value);
  return whole - (static_cast<double>(whole) > value);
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

// A line is sampled as a plane one texel high, at its edge, where a border shows.
class LevelSampler {
 public:
  LevelSampler(const Texture& texture, const TexturePoint& point, size_t level)
      : texture_(texture), image_(texture.levels[level]), point_(point.is_cube ? project_on_cube(point) : point) {}

  Texel sample() const {
    if (!texture_.linear_filter || point_.is_integer || !gives_floats(texture_)) {
      return fetch(nearest(0) + nearest(1) + (point_.dimensions == 3 ? nearest(2) : layer()));
    }
    const Between x = between(0), y = between(1), z = point_.dimensions == 3 ? between(2) : Between{layer()};
    std::array<float, 4> sum{};
    z.split(kWholeWeight, [&](int64_t slice, int64_t in_slice) {
      x.split(in_slice, [&](int64_t column, int64_t in_column) {
        y.split(in_column, [&](int64_t row, int64_t weight) {
          const auto texel = std::bit_cast<std::array<float, 4>>(fetch(slice + column + row));
          for (unsigned channel = 0; channel < 4; ++channel)
            sum[channel] += static_cast<float>(weight) / kWholeWeight * texel[channel];
        });
      });
    });
    return std::bit_cast<Texel>(sum);
  }

  Texel gather(unsigned channel) const {
    const Between x = between(0), y = between(1);
    const auto at = [&](int64_t offset) { return fetch(offset + layer())[channel]; };
    return {at(x.near + y.far), at(x.far + y.far), at(x.far + y.near), at(x.near + y.near)};
  }

 private:
  // An offset in bytes that stays negative whatever others are added to it.
  static constexpr int64_t kBorder = INT64_MIN / 4;

  // The offsets of the two texels around a position on one axis.
  struct Between {
    int64_t near = 0, far = 0, fraction = 0;

    // Weights stay whole numbers, and keep their sum.
    template <typename Visit>
    void split(int64_t weight, Visit visit) const {
      const int64_t of_far = (weight * fraction + kWholeWeight / 2) >> kWeightBits;
      if (of_far != weight) visit(near, weight - of_far);
      if (of_far != 0) visit(far, of_far);
    }
  };

  int64_t size(unsigned axis) const { return axis == 0 ? image_.width : axis == 1 ? image_.height : image_.depth; }
  int64_t layer() const { return std::min(point_.layer, std::max(image_.depth, 1U) - 1) * image_.slice_pitch; }

  // In texels.
  double position(unsigned axis) const {
    constexpr double kFar = 0x1p40;
    const double coordinate = std::bit_cast<float>(point_.coordinates[axis]);
    const double scaled =
        texture_.normalized_coordinates || point_.is_cube ? coordinate * static_cast<double>(size(axis)) : coordinate;
    return std::abs(scaled) < kFar ? scaled : std::isnan(scaled) ? 0 : std::copysign(kFar, scaled);
  }

  int64_t nearest(unsigned axis) const {
    return offset(axis, point_.is_integer ? static_cast<int32_t>(point_.coordinates[axis]) : floor_of(position(axis)));
  }

  Between between(unsigned axis) const {
    const int64_t fixed = floor_of((position(axis) - 0.5) * kWholeWeight + 0.5), index = fixed >> kWeightBits;
    return {offset(axis, index), offset(axis, index + 1), fixed & (kWholeWeight - 1)};
  }

  int64_t offset(unsigned axis, int64_t index) const {
    if (index < 0 || index >= size(axis)) index = wrap_index(index, size(axis), address_mode(axis));
    const size_t texel_bytes = texture_.format.channels * texture_.format.channel_bytes;
    return index < 0 ? kBorder : index * (axis == 0 ? texel_bytes : axis == 1 ? image_.row_pitch : image_.slice_pitch);
  }

  // Only normalised coordinates can wrap or mirror.
  AddressMode address_mode(unsigned axis) const {
    if (texture_.linear_memory) return AddressMode::Border;
    const AddressMode mode = texture_.address_modes[axis];
    return texture_.normalized_coordinates || mode == AddressMode::Border ? mode : AddressMode::Clamp;
  }

  Texel fetch(int64_t at) const {
    if (at < 0) return texture_.linear_memory ? Texel{} : std::bit_cast<Texel>(texture_.border_color);
    const auto channel = [&](unsigned index) {
      return index < texture_.format.channels
                 ? decode_channel(texture_, image_.bytes + at + index * texture_.format.channel_bytes)
                 : 0;
    };
    return {channel(0), channel(1), channel(2), channel(3)};
  }

  const Texture& texture_;
  const Image& image_;
  const TexturePoint point_;
};

[[gnu::flatten]] Texel sample_level(const Texture& texture, const TexturePoint& point, size_t level) {
  return LevelSampler(texture, point, level).sample();
}

}  // namespace

Texel sample(const Texture& texture, const TexturePoint& point) {
  if (texture.levels.size() == 1) return sample_level(texture, point, 0);
  const float wanted = std::fmin(std::fmax(point.level + texture.level_bias, texture.min_level), texture.max_level);
  const float level = std::fmin(std::fmax(wanted, 0.0F), static_cast<float>(texture.levels.size() - 1));
  if (!texture.linear_level_filter || !gives_floats(texture)) return sample_level(texture, point, std::lround(level));
  Texel texel = sample_level(texture, point, std::floor(level));
  const Texel coarser = sample_level(texture, point, std::ceil(level));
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
