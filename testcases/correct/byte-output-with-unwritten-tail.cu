// Each buffer gets one byte and is fetched whole, which is correct because its tail is never read.
#include <cstdio>

__global__ void put(unsigned char* out, int value) { out[0] = value; }

int main() {
  for (int value = 0; value < 256; ++value) {
    unsigned char *d_out = nullptr, out[64];
    if (cudaMalloc(&d_out, sizeof out) != cudaSuccess) return 2;
    put<<<1, 1>>>(d_out, value);
    if (cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost) != cudaSuccess || out[0] != value) return 1;
    cudaFree(d_out);
  }
  puts("ok");
}
