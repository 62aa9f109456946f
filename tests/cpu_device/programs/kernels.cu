#include <cooperative_groups.h>

#include <cstring>
#include <numeric>
#include <vector>

#include "expect.h"

__global__ void nothing() {}
__global__ void __launch_bounds__(128) bounded() {}

__global__ void with_shared(int* out) {
  __shared__ int fixed[1000];
  fixed[threadIdx.x] = 1;
  __syncthreads();
  *out = fixed[blockDim.x - 1];
}

__global__ void many_registers(float* data, int rounds) {
  float values[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) values[i] = data[i];
  while (rounds-- > 0) {
#pragma unroll
    for (int i = 0; i < 100; ++i) values[i] = values[i] * values[(i + 7) % 100] + 1;
  }
#pragma unroll
  for (int i = 0; i < 100; ++i) data[i] = values[i];
}

__global__ void count_blocks(int* counts) {
  atomicAdd(&counts[0], 1);
  cooperative_groups::this_grid().sync();
  atomicAdd(&counts[1], *static_cast<volatile int*>(counts));
}

__global__ void sample(cudaTextureObject_t texture, float x, float y, float* out) {
  *out = tex2D<float>(texture, x, y);
}
__global__ void fetch(cudaTextureObject_t texture, int index, float* out) { *out = tex1Dfetch<float>(texture, index); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(100.F, surface, sizeof(float), 1); }

int attribute(cudaDeviceAttr which) {
  int value = 0;
  OK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

void properties() {
  cudaDeviceProp device;
  OK(cudaGetDeviceProperties(&device, 0));
  EXPECT(device.major == 9 && device.minor == 0 && device.warpSize == 32);
  EXPECT_EQ(device.maxGridSize[1], 65535);
  EXPECT_EQ(device.totalConstMem, 65536);
  EXPECT_EQ(device.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
  EXPECT_EQ(device.maxTexture3D[2], 16384);
  EXPECT_EQ(device.surfaceAlignment, 512);
  EXPECT_EQ(device.maxThreadsPerMultiProcessor, 2048);
  EXPECT_EQ(device.sharedMemPerMultiprocessor, 233472);
  EXPECT_EQ(device.sharedMemPerBlockOptin, 232448);
  EXPECT_EQ(device.reservedSharedMemPerBlock, 1024);
  EXPECT_EQ(device.memoryPoolsSupported, 1);
  EXPECT(std::strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady") == 0);
  EXPECT(std::strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid argument") == 0);
}

void launch_limits() {
  int* out = zeroed<int>();
  constexpr cudaError_t kBadShape = CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
  LAUNCH_FAILS(kBadShape, nothing<<<0, 1>>>());
  LAUNCH_FAILS(kBadShape, nothing<<<1, 1025>>>());
  LAUNCH_FAILS(kBadShape, nothing<<<1, dim3(1, 1, 65)>>>());
  LAUNCH_FAILS(kBadShape, nothing<<<dim3(1, 65536), 1>>>());
  LAUNCH_FAILS(cudaErrorInvalidValue, bounded<<<1, 129>>>());
  LAUNCH_FAILS(cudaErrorLaunchOutOfResources, many_registers<<<1, 1024>>>(nullptr, 0));
  LAUNCH_FAILS(cudaErrorInvalidValue, with_shared<<<1, 1, 49152 - 3999>>>(out));
  FAILS(cudaErrorInvalidValue, cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 232448));
  OK(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000));
  with_shared<<<1, 32, 200000>>>(out);
  EXPECT_EQ(read(out), 1);
  OK(cudaFree(out));
}

void attributes_and_occupancy() {
  cudaFuncAttributes kernel;
  int blocks = 0;
  OK(cudaFuncGetAttributes(&kernel, with_shared));
  EXPECT(kernel.sharedSizeBytes == 4000 && kernel.ptxVersion == 90 && kernel.maxThreadsPerBlock == 1024);
  OK(cudaFuncGetAttributes(&kernel, many_registers));
  EXPECT(kernel.numRegs > 100 && kernel.numRegs <= 128);
  EXPECT_EQ(kernel.maxThreadsPerBlock, 512);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, many_registers, 128, 0));
  EXPECT_EQ(blocks, 4);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 256, 0));
  EXPECT_EQ(blocks, 8);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, 20000));
  EXPECT_EQ(blocks, 11);
}

void cooperative_launches() {
  int* counts = zeroed<int>(2);
  void* arguments[] = {&counts};
  FAILS(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(count_blocks, 100000, 1, arguments));
  OK(cudaLaunchCooperativeKernel(count_blocks, 20, 1, arguments));
  EXPECT_EQ(read(counts + 1), 400);
  OK(cudaMemset(counts, 0, 2 * sizeof(int)));
  cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t configuration{dim3(5), dim3(1), 0, nullptr, &cooperative, 1};
  OK(cudaLaunchKernelEx(&configuration, count_blocks, counts));
  EXPECT_EQ(read(counts + 1), 25);
  OK(cudaFree(counts));
}

void textures_and_surfaces() {
  std::vector<float> values(4 * 3);
  std::iota(values.begin(), values.end(), 0.F);
  float* out = zeroed<float>(values.size());
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  OK(cudaMallocArray(&array, &channels, 4, 3, cudaArraySurfaceLoadStore));
  OK(cudaMemcpy2DToArray(array, 0, 0, values.data(), 16, 16, 3, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy2DToArray(array, 0, 1, values.data(), 16, 16, 3, cudaMemcpyHostToDevice));
  cudaTextureDesc sampling{{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  OK(cudaCreateSurfaceObject(&surface, &resource));
  sample<<<1, 1>>>(texture, 2, 1, out);
  EXPECT(read(out) == 3.5F);
  paint<<<1, 1>>>(surface);
  OK(cudaMemcpy2DFromArray(values.data(), 16, array, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
  EXPECT(values[5] == 100 && values[6] == 6);
  OK(cudaDestroyTextureObject(texture));
  OK(cudaDestroySurfaceObject(surface));
  OK(cudaFreeArray(array));

  OK(cudaMemcpy(out, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  resource = {cudaResourceTypeLinear};
  resource.res.linear = {out, channels, values.size() * sizeof(float)};
  sampling = {};
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  fetch<<<1, 1>>>(texture, 11, out);
  EXPECT(read(out) == 11);
  OK(cudaDestroyTextureObject(texture));
  OK(cudaFree(out));
}

int main() {
  for (auto test : {properties, launch_limits, attributes_and_occupancy, cooperative_launches, textures_and_surfaces}) {
    test();
  }
  return finish();
}
