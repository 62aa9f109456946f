// Sets a __device__ retry limit to 5 through its address.
#include <cstdio>

__device__ int retry_limit;

__global__ void attempts(int* out) { *out = retry_limit + 1; }

int main() {
  void* limit;
  cudaGetSymbolAddress(&limit, retry_limit);
#ifdef FIXED
  const int five = 5;
  cudaMemcpy(limit, &five, sizeof five, cudaMemcpyHostToDevice);
#else
  cudaMemset(limit, 5, sizeof(int));  // expect: memset-as-int
#endif
  int *d_out, out = 0;
  cudaMalloc(&d_out, sizeof out);
  attempts<<<1, 1>>>(d_out);
  cudaMemcpy(&out, d_out, sizeof out, cudaMemcpyDeviceToHost);
  cudaFree(d_out);
  puts(out == 6 ? "ok" : "wrong");
  return out != 6;
}
