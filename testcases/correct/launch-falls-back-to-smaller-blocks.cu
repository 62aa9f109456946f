// Launches are tried from the largest block down until one is accepted, which is correct because each failure is seen and the work is then done.
#include <cstdio>

__global__ void count(int* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = i;
}

int main() {
  const int n = 5000;
  int *values, last = 0;
  if (cudaMalloc(&values, n * sizeof(int)) != cudaSuccess) return 2;
  for (int threads = 4096; threads >= 32; threads /= 2) {
    count<<<(n + threads - 1) / threads, threads>>>(values, n);
    if (cudaGetLastError() == cudaSuccess) break;
  }
  if (cudaMemcpy(&last, values + n - 1, sizeof last, cudaMemcpyDeviceToHost) != cudaSuccess) return 2;
  cudaFree(values);
  if (last != n - 1) return 1;
  puts("ok");
}
