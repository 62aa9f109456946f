// Releases managed memory with free instead of cudaFree.
#include <cstdio>
#include <cstdlib>

__global__ void count(int* values) { values[threadIdx.x] = threadIdx.x; }

int main() {
  int* values;
  if (cudaMallocManaged(&values, 100 * sizeof(int)) != cudaSuccess) return 2;
  count<<<1, 100>>>(values);
  if (cudaDeviceSynchronize() != cudaSuccess) return 2;
  const bool good = values[99] == 99;
#ifdef FIXED
  cudaFree(values);
#else
  free(values);  // expect: bad-free
#endif
  puts(good ? "ok" : "wrong");
  return !good;
}
