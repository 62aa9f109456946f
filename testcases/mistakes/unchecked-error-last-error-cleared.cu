// Calls cudaGetLastError after a failed call, but only to clear it: nothing looks at what it returns.
#include <cstdio>

__global__ void stage(float* out) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x];
}

int main() {
  float *d_out, first = 0;
  cudaMalloc(&d_out, 32 * sizeof(float));
  cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 << 20);  // expect: unchecked-error
#ifdef FIXED
  if (cudaGetLastError() != cudaSuccess) fputs("using small tiles\n", stderr);
#else
  cudaGetLastError();
#endif
  stage<<<1, 32, 32 * sizeof(float)>>>(d_out);
  if (cudaGetLastError() != cudaSuccess) return 2;
  cudaMemcpy(&first, d_out, sizeof first, cudaMemcpyDeviceToHost);
  cudaFree(d_out);
  puts(first == 31 ? "ok" : "wrong");
  return first != 31;
}
