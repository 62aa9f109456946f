// Sizes a matrix in unsigned arithmetic, which wraps around to a small number, so the allocation succeeds and the kernel overruns it.
#include <cstdio>

__global__ void clear_first_column(float* matrix, unsigned rows, unsigned columns) {
  unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) matrix[(size_t)row * columns] = 0;  // expect: kernel-out-of-bounds
}

int main() {
#ifdef FIXED
  unsigned rows = 64, columns = 1025;
#else
  unsigned rows = 16400, columns = 65500;
#endif
  unsigned bytes = rows * columns * (unsigned)sizeof(float);
  float* matrix;
  if (cudaMalloc(&matrix, bytes) != cudaSuccess) return 2;
  clear_first_column<<<(rows + 255) / 256, 256>>>(matrix, rows, columns);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  cudaFree(matrix);
  puts("ok");
}
