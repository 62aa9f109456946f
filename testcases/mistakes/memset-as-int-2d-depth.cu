// Sets a pitched image of 16-bit depths to 100 with cudaMemset2D, which makes each of them 25700.
#include <cstdint>
#include <cstdio>

#ifdef FIXED
using Depth = uint8_t;
#else
using Depth = uint16_t;
#endif

__global__ void approach(Depth* depths, size_t pitch) {
  Depth* row = reinterpret_cast<Depth*>(reinterpret_cast<char*>(depths) + blockIdx.x * pitch);
  row[threadIdx.x] = row[threadIdx.x] / 2;
}

int main() {
  const int width = 80, height = 6;
  Depth* d_depths;
  size_t pitch;
  cudaMallocPitch(&d_depths, &pitch, width * sizeof(Depth), height);
  cudaMemset2D(d_depths, pitch, 100, width * sizeof(Depth), height);  // expect: memset-as-int
  approach<<<height, width>>>(d_depths, pitch);
  Depth first = 0;
  cudaMemcpy(&first, d_depths, sizeof first, cudaMemcpyDeviceToHost);
  cudaFree(d_depths);
  puts(first == 50 ? "ok" : "wrong");
  return first != 50;
}
