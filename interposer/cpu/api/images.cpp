// Arrays, textures and surfaces.

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

cudaChannelFormatDesc describe_channels(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

void malloc_3d_array(Call& call, cudaArray_t* out, const cudaChannelFormatDesc* channels, cudaExtent extent,
                     unsigned flags) {
  required(out) = call.device().images.arrays.add(std::make_shared<Array>(required(channels), extent, flags));
}

void malloc_array(Call& call, cudaArray_t* out, const cudaChannelFormatDesc* channels, std::size_t width,
                  std::size_t height, unsigned flags) {
  malloc_3d_array(call, out, channels, {width, height, 0}, flags);
}

void free_array(Call& call, cudaArray_t array) {
  if (array != nullptr) call.device().images.arrays.remove(array);
}

void get_array_info(Call& call, cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags,
                    cudaArray_t handle) {
  const auto array = call.device().images.arrays.get(handle);
  if (channels != nullptr) *channels = array->channels;
  if (extent != nullptr) *extent = array->extent;
  if (flags != nullptr) *flags = array->flags;
}

void get_channels(Call& call, cudaChannelFormatDesc* out, cudaArray_t array) {
  get_array_info(call, &required(out), nullptr, nullptr, array);
}

void malloc_mipmapped_array(Call& call, cudaMipmappedArray_t* out, const cudaChannelFormatDesc* channels,
                            cudaExtent extent, unsigned levels, unsigned flags) {
  Images& images = call.device().images;
  const auto array = std::make_shared<MipmappedArray>(required(channels), extent, levels, flags);
  required(out) = images.mipmapped_arrays.add(array);
  for (const auto& level : array->levels) images.arrays.add(level);
}

void get_level(Call& call, const Array** out, cudaMipmappedArray_t handle, unsigned level) {
  const auto array = call.device().images.mipmapped_arrays.get(handle);
  require(level < array->levels.size());
  required(out) = array->levels[level].get();
}

void free_mipmapped_array(Call& call, cudaMipmappedArray_t handle) {
  if (handle == nullptr) return;
  Images& images = call.device().images;
  for (const auto& level : images.mipmapped_arrays.get(handle)->levels) images.arrays.remove(level.get());
  images.mipmapped_arrays.remove(handle);
}

void create_texture(Call& call, std::uint64_t* out, const cudaResourceDesc* resource, const cudaTextureDesc* sampling,
                    const cudaResourceViewDesc* view) {
  if (view != nullptr) refuse("a texture with a resource view");
  required(out) = call.device().images.create_texture(required(resource), required(sampling));
}

void create_surface(Call& call, std::uint64_t* out, const cudaResourceDesc* resource) {
  required(out) = call.device().images.create_surface(required(resource));
}

const ImageObject& object_of(Call& call, std::uint64_t handle) { return required(call.device().images.find(handle)); }

void destroy_object(Call& call, std::uint64_t handle) {
  if (handle == 0) return;
  Device& device = call.device();
  object_of(call, handle);
  device.streams.when_reached(device.streams.all_pending(), [&device, handle] { device.images.destroy(handle); });
}

void get_resource(Call& call, cudaResourceDesc* out, std::uint64_t handle) {
  copy_resource(required(out), object_of(call, handle).resource);
}

void get_sampling(Call& call, cudaTextureDesc* out, std::uint64_t handle) {
  required(out) = object_of(call, handle).sampling;
}

}  // namespace

void add_image_entries(Entries& entries) {
  entries.add_internal("cudaCreateChannelDesc", describe_channels);
  entries.add<"cudaMallocArray", malloc_array>();
  entries.add<"cudaMalloc3DArray", malloc_3d_array>();
  entries.add<"cudaFreeArray", free_array>();
  entries.add<"cudaArrayGetInfo", get_array_info>();
  entries.add<"cudaGetChannelDesc", get_channels>();
  entries.add<"cudaMallocMipmappedArray", malloc_mipmapped_array>();
  entries.add<"cudaGetMipmappedArrayLevel", get_level>();
  entries.add<"cudaFreeMipmappedArray", free_mipmapped_array>();
  entries.add<"cudaCreateTextureObject", create_texture>();
  entries.add<"cudaCreateSurfaceObject", create_surface>();
  entries.add<"cudaDestroyTextureObject", destroy_object>();
  entries.add<"cudaDestroySurfaceObject", destroy_object>();
  entries.add<"cudaGetTextureObjectResourceDesc", get_resource>();
  entries.add<"cudaGetSurfaceObjectResourceDesc", get_resource>();
  entries.add<"cudaGetTextureObjectTextureDesc", get_sampling>();
}

}  // namespace cuvet::cpu
