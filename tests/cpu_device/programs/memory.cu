#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "expect.h"

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor;
__managed__ int counter = 5;

__global__ void scale_table() { table[threadIdx.x] *= factor; }
__global__ void count() { ++counter; }
__global__ void increment(int* value) { ++*value; }
__global__ void use_heap(int* out) {
  int* block = static_cast<int*>(malloc(64));
  *block = 7;
  *out = *static_cast<volatile int*>(block) + (malloc(size_t{1} << 30) == nullptr);
  free(block);
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

void allocations() {
  char *device = nullptr, *pinned = nullptr, *managed = nullptr, host[8];
  OK(cudaMalloc(&device, 1000));
  OK(cudaMallocHost(&pinned, 1000));
  OK(cudaMallocManaged(&managed, 1000));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(device) % 512, 0);
  EXPECT_EQ(type_of(device + 999), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
  EXPECT_EQ(type_of(host), cudaMemoryTypeUnregistered);
  FAILS(cudaErrorInvalidValue, cudaFree(device + 1));
  FAILS(cudaErrorInvalidValue, cudaFree(host));
  FAILS(cudaErrorInvalidValue, cudaFreeHost(device));
  OK(cudaFree(device));
  FAILS(cudaErrorInvalidValue, cudaFree(device));
  OK(cudaFree(managed));
  OK(cudaFreeHost(pinned));
  OK(cudaFree(nullptr));
  OK(cudaMalloc(&device, 0));
  EXPECT(device == nullptr);
  FAILS(cudaErrorMemoryAllocation, cudaMalloc(&device, size_t{1} << 40));
  FAILS(cudaErrorInvalidValue, cudaMalloc(static_cast<void**>(nullptr), 4));
}

// Far more than a machine without a GPU has.
void large_allocation() {
  constexpr size_t kSize = size_t{60} << 30;
  size_t before = 0, after = 0, total = 0;
  char* device = nullptr;
  OK(cudaMemGetInfo(&before, &total));
  OK(cudaMalloc(&device, kSize));
  OK(cudaMemGetInfo(&after, &total));
  EXPECT(before - after >= kSize);
  OK(cudaMemset(device + kSize - 1, 9, 1));
  EXPECT_EQ(read(device + kSize - 1), 9);
  OK(cudaFree(device));
}

void copies() {
  char* device = zeroed<char>(100);
  char* other = zeroed<char>(100);
  char host[200] = {3};
  OK(cudaMemcpy(device, host, 100, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(other, device, 100, cudaMemcpyDefault));
  EXPECT_EQ(read(other), 3);
  OK(cudaMemcpy(other, device, 100, cudaMemcpyHostToDevice));
  OK(cudaMemcpyPeer(other, 0, device, 0, 100));
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(device, host, 101, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(host, device + 1, 100, cudaMemcpyDeviceToHost));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(device, host, 4, cudaMemcpyKind(7)));
  FAILS(cudaErrorInvalidValue, cudaMemset(device, 0, 101));
  FAILS(cudaErrorInvalidValue, cudaMemset(host, 0, 4));
  OK(cudaMemset(device, 0x1234, 1));
  EXPECT_EQ(read(device), 0x34);
  OK(cudaFree(device));
  OK(cudaFree(other));
}

void pitched() {
  std::vector<int> host(5 * 3 * 2), back(2 * 2);
  std::iota(host.begin(), host.end(), 0);
  cudaPitchedPtr volume;
  OK(cudaMalloc3D(&volume, make_cudaExtent(5 * sizeof(int), 3, 2)));
  EXPECT_EQ(volume.pitch, 512);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(host.data(), 5 * sizeof(int), 5, 3);
  copy.dstPtr = volume;
  copy.extent = make_cudaExtent(5 * sizeof(int), 3, 2);
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  char* corner = static_cast<char*>(volume.ptr) + 4 * volume.pitch + sizeof(int);
  OK(cudaMemset2D(corner, volume.pitch, 0, sizeof(int), 2));
  OK(cudaMemcpy2D(back.data(), 8, corner, volume.pitch, 8, 2, cudaMemcpyDeviceToHost));
  EXPECT(back == std::vector<int>({0, 22, 0, 27}));
  FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(back.data(), 4, corner, volume.pitch, 8, 2, cudaMemcpyDeviceToHost));
  FAILS(cudaErrorInvalidValue, cudaMemset2D(corner, volume.pitch, 0, 4, 3));
  OK(cudaMemset3D(volume, 1, copy.extent));
  EXPECT_EQ(read(corner + volume.pitch), 1);
  OK(cudaFree(volume.ptr));
}

void symbols() {
  int values[5] = {10};
  size_t size = 0;
  int* address = nullptr;
  OK(cudaMemcpyToSymbol(factor, values, sizeof(int)));
  scale_table<<<1, 4>>>();
  OK(cudaMemcpyFromSymbol(values, table, 2 * sizeof(int), 2 * sizeof(int)));
  EXPECT(values[0] == 30 && values[1] == 40);
  OK(cudaGetSymbolSize(&size, table));
  EXPECT_EQ(size, 16);
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table));
  EXPECT_EQ(read(address + 1), 20);
  FAILS(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, values, sizeof values));
  FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(size, values, 4));
  FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpyToSymbol(table, values, 4, 0, cudaMemcpyDeviceToHost));
  counter += 10;
  count<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(counter, 16);
}

void registered() {
  std::vector<int> host(4096, 1);
  int* mapped = nullptr;
  OK(cudaHostRegister(host.data(), host.size() * sizeof(int), cudaHostRegisterMapped));
  FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(&host[8], 8, cudaHostRegisterDefault));
  OK(cudaHostGetDevicePointer(&mapped, &host[100], 0));
  increment<<<1, 1>>>(mapped);
  OK(cudaDeviceSynchronize());
  EXPECT_EQ(host[100], 2);
  OK(cudaHostUnregister(host.data()));
  FAILS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(host.data()));
}

void pools() {
  cudaMemPool_t pool;
  int* device = nullptr;
  uint64_t used = 0;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMallocAsync(&device, 4096, nullptr));
  OK(cudaMemsetAsync(device, 0, 4096));
  increment<<<1, 1>>>(device);
  EXPECT_EQ(read(device), 1);
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT_EQ(used, 4096);
  increment<<<1, 1>>>(device);
  OK(cudaFreeAsync(device, nullptr));
  OK(cudaDeviceSynchronize());
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT_EQ(used, 0);
}

// The host runs ahead of the stream, which frees each block before it needs the next.
void pool_memory_is_reused_in_stream_order() {
  for (int round = 0; round < 6; ++round) {
    int* device = nullptr;
    OK(cudaMallocAsync(&device, size_t{20} << 30, nullptr));
    OK(cudaLaunchHostFunc(
        nullptr, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }, nullptr));
    OK(cudaFreeAsync(device, nullptr));
  }
  OK(cudaDeviceSynchronize());
}

void heap() {
  int* out = zeroed<int>();
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  use_heap<<<1, 1>>>(out);
  EXPECT_EQ(read(out), 8);
  OK(cudaFree(out));
}

void reset() {
  int* device = zeroed<int>();
  int first = 0;
  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(&first, table, sizeof first));
  EXPECT_EQ(first, 1);
  FAILS(cudaErrorInvalidValue, cudaFree(device));
  device = zeroed<int>();
  increment<<<1, 1>>>(device);
  EXPECT_EQ(read(device), 1);
  OK(cudaFree(device));
}

int main() {
  for (auto test : {allocations, large_allocation, copies, pitched, symbols, registered, pools,
                    pool_memory_is_reused_in_stream_order, heap, reset})
    test();
  return finish();
}
