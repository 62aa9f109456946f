// A lambda clears the histogram before each pass, but gives cudaMemset the number of bins, so most keep the last pass's counts.
#include <cstdio>

__global__ void count(unsigned* bins, int bin_count, int samples) {
  for (int i = threadIdx.x; i < samples; i += blockDim.x) atomicAdd(&bins[i % bin_count], 1u);
}

int main() {
  const int bin_count = 200;
  unsigned* d_bins;
  cudaMalloc(&d_bins, bin_count * sizeof(unsigned));
  auto reset = [&] {
#ifdef FIXED
    cudaMemset(d_bins, 0, bin_count * sizeof(unsigned));
#else
    cudaMemset(d_bins, 0, bin_count);  // expect: count-not-bytes
#endif
  };
  for (int pass = 0; pass < 2; pass++) {
    reset();
    count<<<1, 64>>>(d_bins, bin_count, 5 * bin_count);
  }
  unsigned bins[bin_count];
  cudaMemcpy(bins, d_bins, sizeof bins, cudaMemcpyDeviceToHost);
  cudaFree(d_bins);
  puts(bins[bin_count - 1] == 5 ? "ok" : "wrong");
  return bins[bin_count - 1] != 5;
}
