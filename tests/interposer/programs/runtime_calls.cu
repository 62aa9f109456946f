// One of each kind of runtime call, for recording_test.cpp. It ends by reading device memory on the host.
#include <sys/mman.h>

#include <cstdlib>

struct Pair {
  long count;
  int* values;
};

__device__ int table[16];
Pair global_pair;

extern "C" __global__ void touch(int* values, Pair pair) { values[0] = static_cast<int>(pair.count); }

int main() {
  int *device, *managed, *pinned, *pooled, *image;
  int* heap = static_cast<int*>(calloc(1024, sizeof(int)));
  void* mapped = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t pitch;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMalloc(&device, 1000);
  cudaMallocManaged(&managed, 64);
  cudaMallocHost(&pinned, 256);
  cudaMallocAsync(&pooled, 128, stream);
  cudaMallocPitch(&image, &pitch, 40, 6);

  cudaMemset(device, 300, 1000);
  cudaMemset2DAsync(image, pitch, 0, 40, 6, stream);
  cudaMemcpy(device + 2, heap + 1, 400, cudaMemcpyHostToDevice);
  cudaMemcpy(mapped, device, 8, cudaMemcpyDefault);
  cudaMemcpyPeer(pooled, 0, device, 0, 128);
  cudaMemcpy2D(heap, 40, image, pitch, 40, 6, cudaMemcpyDeviceToHost);
  cudaMemcpy3DParms volume = {};
  volume.dstPtr = make_cudaPitchedPtr(image, pitch, 40, 3);
  volume.srcPtr = make_cudaPitchedPtr(heap, 40, 40, 3);
  volume.extent = make_cudaExtent(40, 3, 2);
  volume.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&volume);
  cudaMemcpyToSymbol(table, heap, 8, 4);
  cudaMemcpyFromSymbolAsync(heap, table, 64, 0, cudaMemcpyDeviceToHost, stream);

  Pair pair{1, heap + 3};
  cudaMemcpy(device, &pair, sizeof pair, cudaMemcpyHostToDevice);
  cudaMemcpy(&global_pair, device, sizeof pair, cudaMemcpyDeviceToHost);
  cudaHostRegister(mapped, 4096, cudaHostRegisterDefault);
  cudaHostUnregister(mapped);

  touch<<<2, 32, 16, stream>>>(managed, pair);
  void* arguments[] = {&device, &pair};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(touch), 1, 8, arguments, 0, stream);
  const cudaLaunchConfig_t config = {3, 4, 0, stream};
  cudaLaunchKernelEx(&config, touch, pinned, Pair{});
  cudaStreamSynchronize(stream);

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(device, 0, 4, stream);
  touch<<<1, 1, 0, stream>>>(device, Pair{});
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);
  cudaGraphLaunch(replay, stream);

  cudaMemcpyAsync(pinned, device, 256, cudaMemcpyDeviceToHost, stream);
  pair.count = static_cast<volatile int*>(pinned)[1];
  cudaDeviceSynchronize();

  touch<<<1, 2000>>>(device, Pair{});
  cudaGetLastError();
  cudaGetLastError();
  cudaSetDevice(99);
  cudaFreeAsync(pooled, stream);
  cudaFreeHost(pinned);
  cudaFree(managed);
  cudaFree(image);
  cudaFree(image);
  return static_cast<volatile int*>(device)[5];
}
