// Does the one thing that its argument names, and says `passed` if it gets past it.

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <string>

__global__ void greet() { printf("from the kernel\n"); }
__global__ void tensor() { asm volatile("wgmma.fence.sync.aligned;"); }
__global__ void wild(int* address) { *address = 1; }
__global__ void trap() { __trap(); }
__global__ void endless() {
  for (;;) __nanosleep(1000);
}

template <typename Function>
Function* look_up(const char* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_NOW), name));
}

int main(int, char** argv) {
  const std::string what = argv[1];
  int* device = nullptr;
  cudaMalloc(&device, sizeof(int));
  cudaIpcMemHandle_t shared;
  if (what == "kernel") {
    greet<<<1, 1>>>();
    std::puts("from the host");
  }
  if (what == "instruction") tensor<<<1, 128>>>();
  if (what == "runtime") cudaIpcGetMemHandle(&shared, device);
  if (what == "driver") look_up<decltype(cuInit)>("libcuda.so.1", "cuInit")(0);
  if (what == "vendor") look_up<int(void*)>(argv[2], "cublasCreate_v2")(&shared);
  if (what == "dereference") std::printf("%d\n", *device);
  if (what == "freed") {
    int* managed = nullptr;
    cudaMallocManaged(&managed, sizeof(int));
    cudaFree(managed);
    *managed = 1;
  }
  if (what == "source") cudaMemcpyAsync(device, reinterpret_cast<void*>(0x100000), sizeof(int), cudaMemcpyHostToDevice);
  if (what == "wild") wild<<<1, 1>>>(reinterpret_cast<int*>(argv));
  if (what == "trap-and-return") return trap<<<1, 1>>>(), 0;
  if (what == "trap-and-reset") return trap<<<1, 1>>>(), cudaDeviceReset();
  if (what == "launch-and-_exit") endless<<<1, 1>>>(), _exit(argv[2][0] - '0');
  if (what == "wait-and-_exit") greet<<<1, 1>>>(), cudaFree(device), _exit(0);
  cudaDeviceSynchronize();
  cudaFree(device);
  std::printf("passed %s\n", argv[0] != nullptr && argv[0][0] == '/' ? "intact" : "corrupted");
}
