// A 2D download gives the host's pitch in elements, which CUDA refuses; unseen, the old contents pass for the result.
#include <cstdio>

constexpr int kWidth = 48, kHeight = 5;

__global__ void paint(int* cells, size_t pitch) { cells[blockIdx.x * (pitch / sizeof(int)) + threadIdx.x] = 9; }

int main() {
  int* d_cells;
  size_t pitch;
  cudaMallocPitch(&d_cells, &pitch, kWidth * sizeof(int), kHeight);
  paint<<<kHeight, kWidth>>>(d_cells, pitch);
  int cells[kHeight][kWidth] = {};
#ifdef FIXED
  cudaMemcpy2D(cells, kWidth * sizeof(int), d_cells, pitch, kWidth * sizeof(int), kHeight, cudaMemcpyDeviceToHost);
#else
  cudaMemcpy2D(cells, kWidth, d_cells, pitch, kWidth * sizeof(int), kHeight, cudaMemcpyDeviceToHost);  // expect: unchecked-error|count-not-bytes
#endif
  cudaFree(d_cells);
  puts(cells[kHeight - 1][kWidth - 1] == 9 ? "ok" : "wrong");
  return cells[kHeight - 1][kWidth - 1] != 9;
}
