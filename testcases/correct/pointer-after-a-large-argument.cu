// The only pointer follows a table that is passed by value, and whose pairs of integers look like addresses.
#include <cstdio>

struct Table {
  int entries[1000];
};

__global__ void last(Table table, int* result) { *result = table.entries[999]; }

int main() {
  Table table;
  for (int i = 0; i < 1000; i++) table.entries[i] = i;
  int *d_result, result = 0;
  if (cudaMalloc(&d_result, sizeof(int)) != cudaSuccess) return 2;
  last<<<1, 1>>>(table, d_result);
  if (cudaMemcpy(&result, d_result, sizeof(int), cudaMemcpyDeviceToHost) != cudaSuccess) return 2;
  if (cudaFree(d_result) != cudaSuccess || result != 999) return 1;
  puts("ok");
}
