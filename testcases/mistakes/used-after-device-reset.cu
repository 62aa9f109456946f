// Resets the device between two phases, which destroys the table that the second phase still reads.
#include <cstdio>

__global__ void squares(int* table) { table[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  int *table, last = 0;
  cudaMalloc(&table, 64 * sizeof(int));
  squares<<<1, 64>>>(table);
  cudaDeviceSynchronize();
#ifndef FIXED
  cudaDeviceReset();  // expect: use-after-free
#endif
  cudaMemcpy(&last, table + 63, sizeof last, cudaMemcpyDeviceToHost);  // expect: use-after-free
  cudaFree(table);
  puts(last == 63 * 63 ? "ok" : "wrong");
  return last != 63 * 63;
}
