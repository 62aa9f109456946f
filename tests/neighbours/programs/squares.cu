// Correct, unless its argument names a mistake.
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void square(int* values) { values[threadIdx.x] *= values[threadIdx.x]; }

int main(int argc, char** argv) {
  constexpr int kCount = 64;
  const std::string mistake = argc > 1 ? argv[1] : "";
  int* on_host = static_cast<int*>(malloc(kCount * sizeof(int)));
  for (int i = 0; i < kCount; ++i) on_host[i] = i;
  int* on_device = nullptr;
  cudaMalloc(&on_device, kCount * sizeof(int));
  cudaMemcpy(on_device, on_host, kCount * sizeof(int), cudaMemcpyHostToDevice);
  square<<<1, kCount>>>(mistake == "host-pointer" ? on_host : on_device);
  cudaMemcpy(on_host, on_device, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  const int* result = mistake == "dereference" ? on_device : on_host;
  printf("%d\n", result[mistake == "host-overrun" ? kCount : kCount - 1]);
  cudaFree(on_device);
  free(on_host);
}
