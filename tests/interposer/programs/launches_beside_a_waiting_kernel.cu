// A kernel waits for the host while the host makes more launches than are traced. Any added wait makes it give up.
#include <cstdio>

__global__ void wait_for_host(volatile int* flags) {
  const long long start = clock64();
  while (flags[0] == 0 && clock64() - start < 20'000'000'000) {
  }
  flags[1] = flags[0];
}

__global__ void empty() {}

int main() {
  int* flags;
  cudaStream_t waiting, busy;
  cudaMallocHost(&flags, 2 * sizeof(int));
  flags[0] = flags[1] = 0;
  cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking);
  // Loading a kernel waits for the device, so both are loaded first.
  empty<<<1, 1, 0, busy>>>();
  wait_for_host<<<1, 1, 0, waiting>>>(flags);
  for (int i = 0; i < 30000; ++i) empty<<<1, 1, 0, busy>>>();
  static_cast<volatile int*>(flags)[0] = 1;
  const bool good = cudaDeviceSynchronize() == cudaSuccess && flags[1] == 1;
  cudaFreeHost(flags);
  std::puts(good ? "ok" : "the kernel gave up");
  return good ? 0 : 1;
}
