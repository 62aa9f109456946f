// Samples textures of every shape and mode, and prints a line of values for each.
#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr int kSamples = 32;

enum Shape { kLinear, k1d, k2d, k3d, kLayered, kCube, kLevel, kGather, kSurface };

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("%s\n", cudaGetErrorName(error));
  std::exit(1);
}

__global__ void sample(cudaTextureObject_t texture, Shape shape, const float3* points, float* results) {
  const float3 p = points[threadIdx.x];
  float& result = results[threadIdx.x];
  if (shape == kLinear) result = tex1Dfetch<float>(texture, static_cast<int>(p.x));
  if (shape == k1d) result = tex1D<float>(texture, p.x);
  if (shape == k2d) result = tex2D<float>(texture, p.x, p.y);
  if (shape == k3d) result = tex3D<float>(texture, p.x, p.y, p.z);
  if (shape == kLayered) result = tex2DLayered<float>(texture, p.x, p.y, threadIdx.x % 4);
  if (shape == kCube) result = texCubemap<float>(texture, p.x - 0.5f, p.y - 0.5f, p.z - 0.5f);
  if (shape == kLevel) result = tex2DLod<float>(texture, p.x, p.y, 2 * p.z);
  if (shape == kGather) {
    const float4 four = tex2Dgather<float4>(texture, p.x, p.y);
    result = (four.x + 2 * four.y + 4 * four.z + 8 * four.w) / 15;
  }
  if (shape == kSurface) {
    const int x = 4 * static_cast<int>(p.x), y = static_cast<int>(p.y);
    result = surf2Dread<float>(texture, x, y, cudaBoundaryModeClamp) +
             surf2Dread<float>(texture, x, y, cudaBoundaryModeZero);
  }
}

std::mt19937 random_bits(1);

float unit() { return static_cast<float>(random_bits() % 65536) / 65536; }

void show(const char* name, Shape shape, cudaTextureObject_t object, float scale) {
  float3* points;
  float* results;
  check(cudaMallocManaged(&points, kSamples * sizeof *points));
  check(cudaMallocManaged(&results, kSamples * sizeof *results));
  const auto coordinate = [&](int i) {
    return (i < 8 ? static_cast<float>(random_bits() % 17) / 16 : unit()) * 2 * scale - scale / 2;
  };
  for (int i = 0; i < kSamples; ++i) points[i] = {coordinate(i), coordinate(i), coordinate(i)};
  sample<<<1, kSamples>>>(object, shape, points, results);
  check(cudaDeviceSynchronize());
  std::printf("%s", name);
  for (int i = 0; i < kSamples; ++i) std::printf(" %.6f", results[i]);
  std::printf("\n");
  check(cudaFree(points));
  check(cudaFree(results));
}

void show(const char* name, Shape shape, const cudaResourceDesc& resource, const cudaTextureDesc& description) {
  cudaTextureObject_t texture;
  check(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  char label[64];
  std::snprintf(label, sizeof label, "%s/address%d/filter%d/normalized%d", name, description.addressMode[0],
                description.filterMode, description.normalizedCoords);
  show(label, shape, texture, description.normalizedCoords ? 1 : 4);
  check(cudaDestroyTextureObject(texture));
}

template <typename T>
void fill(cudaArray_t array, cudaExtent extent, float scale, float offset) {
  extent = {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
  std::vector<T> values(extent.width * extent.height * extent.depth);
  for (T& value : values) value = static_cast<T>(unit() * scale + offset);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(values.data(), extent.width * sizeof(T), extent.width, extent.height);
  copy.dstArray = array;
  copy.extent = extent;
  copy.kind = cudaMemcpyHostToDevice;
  check(cudaMemcpy3D(&copy));
}

template <typename T>
void show_array(const char* name, Shape shape, cudaExtent extent, unsigned flags = 0, float scale = 1,
                float offset = 0) {
  const cudaChannelFormatDesc format =
      std::is_same_v<T, __half> ? cudaCreateChannelDescHalf() : cudaCreateChannelDesc<T>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  check(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
  fill<T>(resource.res.array.array, extent, scale, offset);
  for (int variant = 0; variant < 16 && shape != kSurface; ++variant) {
    const auto mode = static_cast<cudaTextureAddressMode>(variant / 4);
    cudaTextureDesc description{{mode, mode, mode}, static_cast<cudaTextureFilterMode>(variant % 2)};
    description.normalizedCoords = variant / 2 % 2;
    description.readMode = std::is_integral_v<T> ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    description.borderColor[0] = std::is_integral_v<T> ? 0 : 0.25f;
    const bool is_sampled_fully = shape <= k3d && std::is_same_v<T, float>;
    if (is_sampled_fully || variant / 2 == 1 || variant / 2 == 3) show(name, shape, resource, description);
  }
  if (shape == kSurface) {
    cudaSurfaceObject_t surface;
    check(cudaCreateSurfaceObject(&surface, &resource));
    show(name, shape, surface, 6);
    check(cudaDestroySurfaceObject(surface));
  }
  check(cudaFreeArray(resource.res.array.array));
}

void show_linear() {
  const float values[] = {0.1f, 0.2f, 0.3f, 0.4f};
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {nullptr, cudaCreateChannelDesc<float>(), sizeof values};
  check(cudaMalloc(&resource.res.linear.devPtr, sizeof values));
  check(cudaMemcpy(resource.res.linear.devPtr, values, sizeof values, cudaMemcpyHostToDevice));
  show("linear", kLinear, resource, {});
  check(cudaFree(resource.res.linear.devPtr));
}

void show_levels() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  check(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {8, 8, 0}, 3));
  for (unsigned level = 0; level < 3; ++level) {
    cudaArray_t array;
    check(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    fill<float>(array, {8U >> level, 8U >> level, 0}, 1, 0);
  }
  for (const cudaTextureFilterMode filter : {cudaFilterModePoint, cudaFilterModeLinear}) {
    cudaTextureDesc description{{}, filter};
    description.normalizedCoords = 1;
    description.mipmapFilterMode = filter;
    description.maxMipmapLevelClamp = 2;
    show("levels", kLevel, resource, description);
  }
  check(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

int main() {
  show_linear();
  show_array<float>("1d", k1d, {5, 0, 0});
  show_array<float>("2d", k2d, {5, 4, 0});
  show_array<float>("3d", k3d, {5, 4, 3});
  show_array<__half>("half", k2d, {5, 4, 0});
  show_array<unsigned char>("u8", k2d, {5, 4, 0}, 0, 256);
  show_array<short>("s16", k2d, {5, 4, 0}, 0, 65535, -32768);
  show_array<float>("layered", kLayered, {5, 4, 3}, cudaArrayLayered);
  show_array<float>("cube", kCube, {4, 4, 6}, cudaArrayCubemap);
  show_array<float>("gather", kGather, {5, 4, 0}, cudaArrayTextureGather);
  show_array<float>("surface", kSurface, {5, 4, 0}, cudaArraySurfaceLoadStore);
  show_levels();
}
