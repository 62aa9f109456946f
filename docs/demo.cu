// The sample of `./dev demo`. It compiles, runs, gets no error from CUDA, and prints a wrong sum.
#include <cstdio>
#include <numeric>
#include <vector>

__global__ void scale(double* values, int count, double factor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= factor;
}

int main() {
  int count = 30720;
  std::vector<double> values(count, 1.0);

  double* d_values;
  cudaMalloc(&d_values, count);
  cudaMemcpy(d_values, values.data(), count, cudaMemcpyHostToDevice);
  scale<<<count / 256, 256>>>(d_values, count, 2.0);
  cudaMemcpy(values.data(), d_values, count, cudaMemcpyDeviceToHost);
  cudaFree(d_values);

  printf("sum %.0f, expected %d\n", std::accumulate(values.begin(), values.end(), 0.0), 2 * count);
}
