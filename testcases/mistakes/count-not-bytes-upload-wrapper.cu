// An upload helper takes void* and bytes, and one of its two callers hands it the vector's size.
#include <cstdio>
#include <vector>

static void* upload(const void* host, size_t bytes) {
  void* device = nullptr;
  cudaMalloc(&device, bytes);  // expect: count-not-bytes
  cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
  return device;
}

__global__ void gather(const int* index, double* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += index[i];
}

int main() {
  const int n = 1200;
  std::vector<int> index(n, 3);
  std::vector<double> values(n, 0.5);
  auto* d_values = static_cast<double*>(upload(values.data(), values.size() * sizeof(double)));
#ifdef FIXED
  auto* d_index = static_cast<int*>(upload(index.data(), index.size() * sizeof(int)));
#else
  auto* d_index = static_cast<int*>(upload(index.data(), index.size()));  // expect: count-not-bytes
#endif
  gather<<<(n + 127) / 128, 128>>>(d_index, d_values, n);
  cudaMemcpy(values.data(), d_values, n * sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(d_index);
  cudaFree(d_values);
  puts(values.back() == 3.5 ? "ok" : "wrong");
  return values.back() != 3.5;
}
