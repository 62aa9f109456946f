// Gives cuBLAS memory that is partly unwritten, and prints the results. Natively that memory is zero.
#include <cublas_v2.h>

#include <cstdio>

constexpr int kSide = 64;

__global__ void write_triangle(float* matrix) {
  if (threadIdx.x <= blockIdx.x) matrix[blockIdx.x * kSide + threadIdx.x] = 1;
}

// Its low word is what cuvet fills new memory with.
__global__ void write_double(double* value) { *value = __longlong_as_double(0x3FF000007FA5C3B7); }

int main() {
  cublasHandle_t blas;
  float* matrix = nullptr;
  double* values = nullptr;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return 1;
  cudaMalloc(&matrix, kSide * kSide * sizeof(float));
  cudaMalloc(&values, 100 * sizeof(double));
  write_triangle<<<kSide, kSide>>>(matrix);
  write_double<<<1, 1>>>(values + 7);
  float ones = 0;
  double sum = 0;
  cublasSasum(blas, kSide * kSide, matrix, 1, &ones);
  cublasDasum(blas, 100, values, 1, &sum);
  std::printf("%g %a\n", ones, sum);
  cudaFree(matrix);
  cudaFree(values);
  return cublasDestroy(blas);
}
