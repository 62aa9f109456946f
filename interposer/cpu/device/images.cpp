#include "interposer/cpu/device/images.h"

#include <algorithm>
#include <bit>

#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {
namespace {

constexpr std::size_t kCubeFaces = 6;

std::size_t limit(cudaDeviceAttr attribute) { return *device_attribute(attribute); }

bool within(cudaExtent extent, cudaDeviceAttr width, cudaDeviceAttr height, cudaDeviceAttr depth) {
  return extent.width <= limit(width) && extent.height <= limit(height) && extent.depth <= limit(depth);
}

bool is_valid_shape(cudaExtent extent, unsigned flags) {
  const bool layered = (flags & cudaArrayLayered) != 0;
  if (extent.width == 0) return false;
  if ((flags & cudaArrayCubemap) != 0) {
    const bool whole_cubes = layered ? extent.depth != 0 && extent.depth % kCubeFaces == 0 : extent.depth == kCubeFaces;
    return whole_cubes && extent.width == extent.height && extent.width <= limit(cudaDevAttrMaxTextureCubemapWidth);
  }
  if (layered) {
    return extent.depth != 0 && within(extent, cudaDevAttrMaxTexture2DLayeredWidth,
                                       cudaDevAttrMaxTexture2DLayeredHeight, cudaDevAttrMaxTexture2DLayeredLayers);
  }
  if (extent.depth == 0) {
    return within(extent, cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight, cudaDevAttrMaxTexture3DDepth);
  }
  return extent.height != 0 &&
         (within(extent, cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight, cudaDevAttrMaxTexture3DDepth) ||
          within(extent, cudaDevAttrMaxTexture3DWidthAlt, cudaDevAttrMaxTexture3DHeightAlt,
                 cudaDevAttrMaxTexture3DDepthAlt));
}

void set_sampling(Texture& texture, const cudaTextureDesc& sampling) {
  if (sampling.sRGB != 0) refuse("an sRGB texture");
  const bool is_float = texture.format.kind == ImageFormat::Kind::Float;
  texture.normalized_read = sampling.readMode == cudaReadModeNormalizedFloat;
  require(!texture.normalized_read || (!is_float && texture.format.channel_bytes <= 2), cudaErrorInvalidNormSetting);
  if (texture.linear_memory) return;
  texture.linear_filter = sampling.filterMode == cudaFilterModeLinear;
  require(!texture.linear_filter || is_float || texture.normalized_read, cudaErrorInvalidFilterSetting);
  for (std::size_t axis = 0; axis < texture.address_modes.size(); ++axis) {
    texture.address_modes[axis] = static_cast<Texture::AddressMode>(sampling.addressMode[axis]);
  }
  std::copy_n(sampling.borderColor, texture.border_color.size(), texture.border_color.begin());
  texture.normalized_coordinates = sampling.normalizedCoords != 0;
  texture.linear_level_filter = sampling.mipmapFilterMode == cudaFilterModeLinear;
  texture.level_bias = sampling.mipmapLevelBias;
  texture.min_level = sampling.minMipmapLevelClamp;
  texture.max_level = sampling.maxMipmapLevelClamp;
}

}  // namespace

void copy_resource(cudaResourceDesc& to, const cudaResourceDesc& from) {
  to.resType = from.resType;
  to.res.pitch2D = from.res.pitch2D;
}

ImageFormat format_of(const cudaChannelFormatDesc& channels) {
  if (channels.f > cudaChannelFormatKindNone) refuse("an array or texture with a packed or compressed format");
  const std::array widths{channels.x, channels.y, channels.z, channels.w};
  const auto count = std::count(widths.begin(), widths.end(), channels.x);
  const int narrowest = channels.f == cudaChannelFormatKindFloat ? 16 : 8;
  require(channels.f != cudaChannelFormatKindNone && count != 3 && channels.x >= narrowest && channels.x <= 32 &&
              std::has_single_bit(static_cast<unsigned>(channels.x)) &&
              std::all_of(widths.begin() + count, widths.end(), [](int width) { return width == 0; }),
          cudaErrorInvalidChannelDescriptor);
  return {static_cast<ImageFormat::Kind>(channels.f), static_cast<std::uint32_t>(count),
          static_cast<std::uint32_t>(channels.x / 8)};
}

Array::Array(const cudaChannelFormatDesc& array_channels, cudaExtent array_extent, unsigned array_flags)
    : channels(array_channels),
      extent(array_extent),
      flags(array_flags),
      format(format_of(channels)),
      storage_(nullptr, std::free) {
  if ((flags & (cudaArraySparse | cudaArrayDeferredMapping)) != 0) refuse("a sparse or deferred array");
  require(is_valid_shape(extent, flags));
  image_.width = extent.width;
  image_.height = std::max<std::size_t>(extent.height, 1);
  image_.depth = std::max<std::size_t>(extent.depth, 1);
  image_.row_pitch = image_.width * element_size(format);
  image_.slice_pitch = image_.row_pitch * image_.height;
  storage_.reset(std::calloc(image_.depth, image_.slice_pitch));
  require(storage_ != nullptr, cudaErrorMemoryAllocation);
  image_.bytes = static_cast<std::byte*>(storage_.get());
}

MipmappedArray::MipmappedArray(const cudaChannelFormatDesc& channels, cudaExtent extent, unsigned level_count,
                               unsigned flags) {
  const bool has_layers = (flags & (cudaArrayLayered | cudaArrayCubemap)) != 0;
  const auto halve = [](std::size_t& size) { size = size > 1 ? size / 2 : size; };
  while (true) {
    levels.push_back(std::make_shared<Array>(channels, extent, flags));
    if (levels.size() >= level_count || std::max({extent.width, extent.height, has_layers ? 0 : extent.depth}) == 1) {
      return;
    }
    halve(extent.width);
    halve(extent.height);
    if (!has_layers) halve(extent.depth);
  }
}

// A GPU lets a texture reach past its allocation. Here it is cut short, so that it stays in mapped memory.
Image Images::linear_image(const void* start, const ImageFormat& format, std::size_t width, std::size_t height,
                           std::size_t pitch) const {
  const auto allocation = memory_.find(address_of(start));
  require(allocation && address_of(start) % limit(cudaDevAttrTextureAlignment) == 0);
  const std::size_t room = allocation->address + allocation->size - address_of(start);
  width = std::min(width, room / element_size(format));
  if (pitch != 0) height = std::min(height, (room - width * element_size(format)) / pitch + 1);
  return {allocation->bytes_at(address_of(start)),
          static_cast<std::uint32_t>(width),
          static_cast<std::uint32_t>(height),
          1,
          pitch,
          pitch * height};
}

std::uint64_t Images::create_texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampling) {
  ImageObject object{.sampling = sampling};
  Texture texture;
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& linear = resource.res.linear;
    texture.format = format_of(linear.desc);
    texture.linear_memory = true;
    const std::size_t width = linear.sizeInBytes / element_size(texture.format);
    texture.levels = {linear_image(linear.devPtr, texture.format, width, 1, 0)};
  } else if (resource.resType == cudaResourceTypePitch2D) {
    const auto& rows = resource.res.pitch2D;
    texture.format = format_of(rows.desc);
    require(rows.pitchInBytes % limit(cudaDevAttrTexturePitchAlignment) == 0 && rows.width != 0 && rows.height != 0 &&
            rows.width <= rows.pitchInBytes / element_size(texture.format));
    texture.levels = {linear_image(rows.devPtr, texture.format, rows.width, rows.height, rows.pitchInBytes)};
  } else {
    object.arrays = resource.resType == cudaResourceTypeArray
                        ? std::vector{arrays.get(resource.res.array.array)}
                        : mipmapped_arrays.get(resource.res.mipmap.mipmap)->levels;
    texture.format = object.arrays[0]->format;
    for (const auto& level : object.arrays) texture.levels.push_back(level->image());
  }
  set_sampling(texture, sampling);
  object.view = std::move(texture);
  return add(std::move(object), resource);
}

std::uint64_t Images::create_surface(const cudaResourceDesc& resource) {
  require(resource.resType == cudaResourceTypeArray);
  const auto array = arrays.get(resource.res.array.array);
  return add({.view = Surface{array->image(), array->format}, .arrays = {array}}, resource);
}

std::uint64_t Images::add(ImageObject object, const cudaResourceDesc& resource) {
  copy_resource(object.resource, resource);
  const std::lock_guard lock(mutex_);
  objects_.emplace(++last_handle_, std::move(object));
  return last_handle_;
}

const ImageObject* Images::find(std::uint64_t handle) const {
  const std::shared_lock lock(mutex_);
  const auto found = objects_.find(handle);
  return found != objects_.end() ? &found->second : nullptr;
}

void Images::destroy(std::uint64_t handle) {
  const std::lock_guard lock(mutex_);
  objects_.erase(handle);
}

void Images::clear() {
  arrays.clear();
  mipmapped_arrays.clear();
  const std::lock_guard lock(mutex_);
  objects_.clear();
}

}  // namespace cuvet::cpu
