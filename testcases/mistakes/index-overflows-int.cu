// Writes into a window of a large file's samples, but computes the position in an int, which wraps around past 2^31.
#include <cstdio>

__global__ void stamp(char* window, int record, int record_length, long long window_start) {
#ifdef FIXED
  long long position = (long long)record * record_length + threadIdx.x;
#else
  int position = (unsigned)record * record_length + threadIdx.x;
#endif
  window[position - window_start] = 1;  // expect: kernel-out-of-bounds
}

int main() {
  const int record = 40000, record_length = 60000;
  char *window, first = 0;
  if (cudaMalloc(&window, 256) != cudaSuccess) return 2;
  stamp<<<1, 256>>>(window, record, record_length, (long long)record * record_length);
  cudaMemcpy(&first, window, 1, cudaMemcpyDeviceToHost);
  cudaFree(window);
  puts(first == 1 ? "ok" : "wrong");
  return first != 1;
}
