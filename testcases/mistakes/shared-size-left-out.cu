// Reverses a block's values through an extern shared array, but the launch gives no size for it.
#include <cstdio>

__global__ void reverse(int* values) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = threadIdx.x;  // expect: kernel-out-of-bounds
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

int main() {
  const int n = 512;
  int *values, first = 0;
  cudaMalloc(&values, n * sizeof(int));
#ifdef FIXED
  reverse<<<1, n, n * sizeof(int)>>>(values);
#else
  reverse<<<1, n>>>(values);  // expect: kernel-out-of-bounds
#endif
  cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost);
  cudaFree(values);
  puts(first == n - 1 ? "ok" : "wrong");
  return first != n - 1;
}
