// Sizes here equal some count in the program, and are right: bytes behind a wider pointer, a quarter of a buffer, one of four channels.
#include <cstdio>
#include <vector>

__global__ void checksum(const unsigned* words, int bytes, unsigned* sum) {
  for (int i = threadIdx.x; i < bytes / 4; i += blockDim.x) atomicAdd(sum, words[i] & 1);
}
__global__ void widen(const unsigned char* levels, float* out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = levels[i];
}
__global__ void keep_every_fourth(const float* all, float* kept, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    if (i % 4 == 0) kept[i / 4] = all[i];
}

int main() {
  const int n = 2048;
  std::vector<unsigned char> text(n, 3);

  // The text is read a word at a time, and n is its length in bytes.
  unsigned *d_words, *d_sum, sum = 0;
  cudaMalloc(&d_words, n);
  cudaMalloc(&d_sum, sizeof sum);
  cudaMemset(d_sum, 0, sizeof sum);
  cudaMemcpy(d_words, text.data(), text.size(), cudaMemcpyHostToDevice);
  checksum<<<1, 64>>>(d_words, n, d_sum);
  cudaMemcpy(&sum, d_sum, sizeof sum, cudaMemcpyDeviceToHost);

  // A quarter of n floats is n bytes.
  float *d_all, *d_kept;
  cudaMalloc(&d_all, n * sizeof(float));
  cudaMalloc(&d_kept, n / 4 * sizeof(float));
  widen<<<1, 64>>>(reinterpret_cast<unsigned char*>(d_words), d_all, n);
  keep_every_fourth<<<1, 64>>>(d_all, d_kept, n);
  std::vector<float> kept(n / 4);
  cudaMemcpy(kept.data(), d_kept, kept.size() * sizeof(float), cudaMemcpyDeviceToHost);

  // The buffer is reused for bytes, so a value of 7 is meant for each of them.
  cudaMemset(d_words, 7, n);
  widen<<<1, 64>>>(reinterpret_cast<unsigned char*>(d_words), d_all, n);
  float last = 0;
  cudaMemcpy(&last, d_all + n - 1, sizeof last, cudaMemcpyDeviceToHost);

  cudaFree(d_kept);
  cudaFree(d_all);
  cudaFree(d_sum);
  cudaFree(d_words);
  const bool right = sum == n / 4 && kept.back() == 3 && last == 7;
  puts(right ? "ok" : "wrong");
  return !right;
}
