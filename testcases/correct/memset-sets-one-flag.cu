// cudaMemset raises one int flag with 1, which is correct because the kernel only tests it against zero.
#include <cstdio>

__global__ void step(const int* enabled, int* out) {
  if (*enabled) out[threadIdx.x] = 7;
}

int main() {
  int *enabled, *out, last = 0;
  cudaMalloc(&enabled, sizeof(int));
  cudaMalloc(&out, 32 * sizeof(int));
  cudaMemset(enabled, 1, sizeof(int));
  step<<<1, 32>>>(enabled, out);
  cudaMemcpy(&last, out + 31, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(enabled);
  cudaFree(out);
  puts(last == 7 ? "ok" : "wrong");
  return last != 7;
}
