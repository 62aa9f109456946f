// Passes a __device__ array to a kernel from host code, where its name stands for a placeholder in host memory.
#include <cstdio>

__device__ int squares[64];

__global__ void fill(int* table) { table[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
#ifdef FIXED
  int* table;
  cudaGetSymbolAddress((void**)&table, squares);
  fill<<<1, 64>>>(table);
#else
  fill<<<1, 64>>>(squares);  // expect: symbol-misuse
#endif
  int seen[64] = {};
  cudaMemcpyFromSymbol(seen, squares, sizeof seen);
  puts(seen[9] == 81 ? "ok" : "wrong");
  return seen[9] != 81;
}
