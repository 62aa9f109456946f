// One status variable takes three results in a row and is tested once, so the failure of the first is lost.
#include <cstdio>

__global__ void mark(int* out) { *out = 5; }

int main() {
  int devices = 0, *d_out = nullptr, out = 0;
  cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess) return 2;
  status = cudaSetDevice(devices);  // expect: unchecked-error
#ifdef FIXED
  if (status != cudaSuccess) status = cudaSetDevice(devices - 1);
  if (status != cudaSuccess) return 2;
#endif
  status = cudaMalloc(&d_out, sizeof(int));
  mark<<<1, 1>>>(d_out);
  status = cudaMemcpy(&out, d_out, sizeof out, cudaMemcpyDeviceToHost);
  if (status != cudaSuccess) return 2;
  cudaFree(d_out);
  puts(out == 5 ? "ok" : "wrong");
  return out != 5;
}
