// Is built only for an architecture that the device cannot run, and never checks the launch. The fixed build asks first.
// flags: -arch=sm_120
// needs: gpu
#include <cstdio>

__global__ void answer(int* out) { *out = 42; }

int main() {
  int *out, seen = 0;
  if (cudaMalloc(&out, sizeof(int)) != cudaSuccess) return 2;
  answer<<<1, 1>>>(out);  // expect: unchecked-error
#ifdef FIXED
  if (cudaGetLastError() != cudaSuccess) {
    const int on_the_host = 42;
    cudaMemcpy(out, &on_the_host, sizeof(int), cudaMemcpyHostToDevice);
  }
#endif
  cudaMemcpy(&seen, out, sizeof seen, cudaMemcpyDeviceToHost);
  cudaFree(out);
  puts(seen == 42 ? "ok" : "wrong");
  return seen != 42;
}
