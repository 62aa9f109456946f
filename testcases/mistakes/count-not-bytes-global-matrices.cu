// C-style globals are allocated in one function and used in another; the result matrix gets rows * columns bytes.
#include <stdio.h>

static int rows = 24, columns = 40;
static short* d_heights;
static long long* d_volumes;

__global__ void volumes(const short* heights, long long* out, int columns) {
  int cell = blockIdx.x * columns + threadIdx.x;
  out[cell] = 1000LL * (heights[cell] + 1);
}

static void set_up(void) {
  cudaMalloc((void**)&d_heights, rows * columns * sizeof(short));
#ifdef FIXED
  cudaMalloc((void**)&d_volumes, rows * columns * sizeof(long long));
#else
  cudaMalloc((void**)&d_volumes, rows * columns);  // expect: count-not-bytes
#endif
  cudaMemset(d_heights, 0, rows * columns * sizeof(short));
}

static long long last_volume(void) {
  long long volume = 0;
  volumes<<<rows, columns>>>(d_heights, d_volumes, columns);
  cudaMemcpy(&volume, d_volumes + rows * columns - 1, sizeof volume, cudaMemcpyDeviceToHost);
  return volume;
}

int main(void) {
  set_up();
  int right = last_volume() == 1000;
  cudaFree(d_heights);
  cudaFree(d_volumes);
  puts(right ? "ok" : "wrong");
  return !right;
}
