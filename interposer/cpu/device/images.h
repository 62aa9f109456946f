// CUDA arrays, and the texture and surface objects that kernels read them through.
#pragma once

#include <driver_types.h>
#include <texture_types.h>

#include <shared_mutex>
#include <variant>

#include "interposer/cpu/device/handles.h"
#include "interposer/cpu/device/memory.h"

namespace cuvet::cpu {

// Only the members that CUDA 12's smaller struct has too.
void copy_resource(cudaResourceDesc& to, const cudaResourceDesc& from);

// Fails for a descriptor that CUDA rejects.
ImageFormat format_of(const cudaChannelFormatDesc& channels);

inline std::size_t element_size(const ImageFormat& format) { return format.channels * format.channel_bytes; }

class Array {
 public:
  Array(const cudaChannelFormatDesc& channels, cudaExtent extent, unsigned flags);

  const cudaChannelFormatDesc channels;
  const cudaExtent extent;  // as the program gave it, with 0 for a dimension that it lacks
  const unsigned flags;
  const ImageFormat format;

  const Image& image() const { return image_; }

 private:
  std::unique_ptr<void, void (*)(void*)> storage_;
  Image image_;
};

struct MipmappedArray {
  MipmappedArray(const cudaChannelFormatDesc& channels, cudaExtent extent, unsigned level_count, unsigned flags);

  std::vector<std::shared_ptr<Array>> levels;
};

struct ImageObject {
  std::variant<Texture, Surface> view;
  cudaResourceDesc resource{};
  cudaTextureDesc sampling{};
  std::vector<std::shared_ptr<Array>> arrays;  // keeps the elements alive
};

// Thread-safe.
class Images {
 public:
  explicit Images(const Memory& memory) : memory_(memory) {}

  Handles<cudaArray_t, Array> arrays{cudaErrorInvalidResourceHandle};
  Handles<cudaMipmappedArray_t, MipmappedArray> mipmapped_arrays{cudaErrorInvalidResourceHandle};

  std::uint64_t create_texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampling);
  std::uint64_t create_surface(const cudaResourceDesc& resource);
  // Null if there is none. It lives until `destroy`, which must wait for the launches that may use it.
  const ImageObject* find(std::uint64_t handle) const;
  void destroy(std::uint64_t handle);
  void clear();

 private:
  Image linear_image(const void* start, const ImageFormat& format, std::size_t width, std::size_t height,
                     std::size_t pitch) const;
  std::uint64_t add(ImageObject object, const cudaResourceDesc& resource);

  const Memory& memory_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::uint64_t, ImageObject> objects_;
  std::uint64_t last_handle_ = 0;
};

}  // namespace cuvet::cpu
