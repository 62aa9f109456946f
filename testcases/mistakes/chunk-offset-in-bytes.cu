// Uploads an array in chunks, but adds each chunk's offset in bytes to a float pointer.
#include <cstdio>
#include <vector>

__global__ void twice(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

int main() {
  const int chunks = 8, chunk = 256;
  const size_t chunk_bytes = chunk * sizeof(float);
  std::vector<float> values(chunks * chunk, 1.5f);
  float* d_values;
  cudaMalloc(&d_values, chunks * chunk_bytes);
  for (int c = 0; c < chunks; c++) {
#ifdef FIXED
    float* to = d_values + c * chunk;
#else
    float* to = d_values + c * chunk_bytes;
#endif
    cudaMemcpy(to, &values[c * chunk], chunk_bytes, cudaMemcpyHostToDevice);  // expect: copy-out-of-bounds
  }
  twice<<<chunks, chunk>>>(d_values);
  cudaMemcpy(values.data(), d_values, chunks * chunk_bytes, cudaMemcpyDeviceToHost);
  cudaFree(d_values);
  puts(values.back() == 3 ? "ok" : "wrong");
  return values.back() != 3;
}
