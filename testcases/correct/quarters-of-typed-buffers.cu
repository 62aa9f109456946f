// Exactly a quarter of a float buffer is moved, as a padded input, an update and a sample, which is correct because each part is all that is meant.
#include <cstdio>
#include <vector>

__global__ void add(const float* in, float* sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] += in[i];
}

int main() {
  const int n = 1024, part = n / 4;
  const size_t bytes = n * sizeof(float), part_bytes = part * sizeof(float);
  std::vector<float> signal(part, 1), whole(n, 2), sample(part);
  float *in, *sum;
  if (cudaMalloc(&in, bytes) != cudaSuccess || cudaMalloc(&sum, bytes) != cudaSuccess) return 2;
  cudaMemset(sum, 0, bytes);

  cudaMemset(in, 0, bytes);
  cudaMemcpy(in, signal.data(), part_bytes, cudaMemcpyHostToDevice);
  add<<<n / 256, 256>>>(in, sum, n);

  cudaMemcpy(in, whole.data(), bytes, cudaMemcpyHostToDevice);
  add<<<n / 256, 256>>>(in, sum, n);
  for (int i = 0; i < part; i++) whole[i] = 4;
  cudaMemcpy(in, whole.data(), part_bytes, cudaMemcpyHostToDevice);
  add<<<n / 256, 256>>>(in, sum, n);

  cudaMemcpy(sample.data(), sum, part_bytes, cudaMemcpyDeviceToHost);
  cudaFree(in);
  cudaFree(sum);
  if (cudaGetLastError() != cudaSuccess || sample.back() != 7) return 1;
  puts("ok");
}
