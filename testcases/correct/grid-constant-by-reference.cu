// A function reads a __grid_constant__ parameter through a generic pointer, which lies in no allocation.
#include <cstdio>

struct Table {
  int values[40];
};

__device__ __noinline__ int look_up(const Table& table, int index) { return table.values[index]; }

__global__ void reverse(const __grid_constant__ Table table, int* out) {
  out[threadIdx.x] = look_up(table, 39 - threadIdx.x);
}

int main() {
  Table table;
  for (int i = 0; i < 40; ++i) table.values[i] = i;
  int* out;
  if (cudaMallocManaged(&out, sizeof table) != cudaSuccess) return 1;
  reverse<<<1, 40>>>(table, out);
  bool ok = cudaDeviceSynchronize() == cudaSuccess;
  for (int i = 0; ok && i < 40; ++i) ok = out[i] == 39 - i;
  cudaFree(out);
  std::puts(ok ? "ok" : "wrong");
  return !ok;
}
