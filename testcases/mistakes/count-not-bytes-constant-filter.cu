// The taps of a filter go to constant memory with their number as the size, so three quarters of them stay zero.
#include <cstdio>

#define TAPS 16
__constant__ float taps[TAPS];

__global__ void respond(float* out) {
  float sum = 0;
  for (int k = 0; k < TAPS; k++) sum += taps[k] * (threadIdx.x + 1);
  out[threadIdx.x] = sum;
}

int main() {
  float box[TAPS];
  for (float& tap : box) tap = 1.0f / TAPS;
#ifdef FIXED
  cudaMemcpyToSymbol(taps, box, TAPS * sizeof(float));
#else
  cudaMemcpyToSymbol(taps, box, TAPS);  // expect: count-not-bytes
#endif
  float *d_out, out[32];
  cudaMalloc(&d_out, sizeof out);
  respond<<<1, 32>>>(d_out);
  cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost);
  cudaFree(d_out);
  puts(out[31] == 32.0f ? "ok" : "wrong");
  return out[31] != 32.0f;
}
