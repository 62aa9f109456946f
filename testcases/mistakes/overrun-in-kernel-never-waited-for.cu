// Clears a buffer one element too far in a last kernel, and returns without waiting for it.
#include <cstdio>

__global__ void clear(int* cells, int last) {
  const long long start = clock64();
  while (clock64() - start < 50000000) {
  }
  for (int i = 0; i <= last; i++) cells[i] = 0;  // expect: kernel-out-of-bounds
}

int main() {
  int* address;
  cudaMallocAsync(&address, 100 * sizeof(int), 0);
#ifdef FIXED
  clear<<<1, 1>>>(address, 99);
#else
  clear<<<1, 1>>>(address, 100);
#endif
  cudaFreeAsync(address, 0);
  puts("ok");
}
