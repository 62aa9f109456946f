// Gives managed doubles the starting weight 1 with cudaMemset.
#include <cstdio>

__global__ void decay(double* weights) { weights[threadIdx.x] *= 0.5; }

int main() {
  const int n = 128;
  double* weights;
  cudaMallocManaged(&weights, n * sizeof(double));
#ifdef FIXED
  cudaMemset(weights, 0, n * sizeof(double));
  cudaDeviceSynchronize();
  for (int i = 0; i < n; i++) weights[i] += 1;
#else
  cudaMemset(weights, 1, n * sizeof(double));  // expect: memset-as-int
#endif
  decay<<<1, n>>>(weights);
  cudaDeviceSynchronize();
  const bool right = weights[n - 1] == 0.5;
  cudaFree(weights);
  puts(right ? "ok" : "wrong");
  return !right;
}
