// Builds a std::vector from a pair of device pointers, as if they were iterators.
#include <cstdio>
#include <vector>

__global__ void halves(float* out) { out[threadIdx.x] = 0.5f * threadIdx.x; }

static std::vector<float> fetch(const float* d_values, int n) {
#ifdef FIXED
  std::vector<float> values(n);
  cudaMemcpy(values.data(), d_values, n * sizeof(float), cudaMemcpyDeviceToHost);
  return values;
#else
  return std::vector<float>(d_values, d_values + n);  // expect: host-deref
#endif
}

int main() {
  const int n = 300;
  float* d_values;
  cudaMalloc(&d_values, n * sizeof(float));
  halves<<<1, n>>>(d_values);
  cudaDeviceSynchronize();
  const std::vector<float> values = fetch(d_values, n);
  cudaFree(d_values);
  puts(values[200] == 100.0f ? "ok" : "wrong");
  return values[200] != 100.0f;
}
