// One kernel waits for another, so both are loaded first. A wait for the device at the second launch makes it give up.
#include <cstdio>

__global__ void consume(volatile int* flags) {
  const long long start = clock64();
  while (flags[0] == 0 && clock64() - start < 10'000'000'000) {
  }
  flags[1] = flags[0];
}

__global__ void produce(volatile int* flags) { flags[0] = 1; }

int main() {
  int* flags;
  cudaStream_t consuming, producing;
  cudaFuncAttributes attributes;
  cudaMalloc(&flags, 2 * sizeof(int));
  cudaStreamCreateWithFlags(&consuming, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&producing, cudaStreamNonBlocking);
  // Neither a finished capture nor a warm-up with another shape makes a difference.
  cudaGraph_t graph;
  cudaStreamBeginCapture(producing, cudaStreamCaptureModeGlobal);
  cudaStreamEndCapture(producing, &graph);
  cudaGraphDestroy(graph);
  produce<<<1, 32>>>(flags);
  cudaMemset(flags, 0, 2 * sizeof(int));
  cudaFuncGetAttributes(&attributes, consume);
  cudaFuncGetAttributes(&attributes, produce);
  cudaDeviceSynchronize();
  consume<<<1, 1, 0, consuming>>>(flags);
  produce<<<1, 1, 0, producing>>>(flags);
  int seen = 0;
  cudaDeviceSynchronize();
  cudaMemcpy(&seen, flags + 1, sizeof seen, cudaMemcpyDeviceToHost);
  cudaFree(flags);
  std::puts(seen == 1 ? "ok" : "the kernel gave up");
}
