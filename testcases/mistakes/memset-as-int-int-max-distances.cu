// Starts shortest distances at INT_MAX, whose low byte makes every one of them -1.
#include <climits>
#include <cstdio>

__global__ void offer(int* distance, int n) {
  int node = threadIdx.x % n;
  atomicMin(&distance[node], 10 + threadIdx.x);
}

int main() {
  const int n = 40;
  int* d_distance;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMalloc(&d_distance, n * sizeof(int));
#ifdef FIXED
  cudaMemsetAsync(d_distance, 0x7f, n * sizeof(int), stream);
#else
  cudaMemsetAsync(d_distance, INT_MAX, n * sizeof(int), stream);  // expect: memset-as-int
#endif
  offer<<<1, 128, 0, stream>>>(d_distance, n);
  int distance[n];
  cudaMemcpy(distance, d_distance, sizeof distance, cudaMemcpyDeviceToHost);
  cudaStreamDestroy(stream);
  cudaFree(d_distance);
  puts(distance[7] == 17 ? "ok" : "wrong");
  return distance[7] != 17;
}
