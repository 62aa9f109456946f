// Checks the corner of a pitched image with the same row arithmetic that the kernel uses.
#include <cstdio>

__host__ __device__ inline unsigned short* row_of(void* image, size_t pitch, int y) {
  return reinterpret_cast<unsigned short*>(static_cast<char*>(image) + y * pitch);
}

__global__ void shade(void* image, size_t pitch) { row_of(image, pitch, blockIdx.x)[threadIdx.x] = blockIdx.x + threadIdx.x; }

int main() {
  const int width = 70, height = 9;
  void* d_image;
  size_t pitch;
  cudaMallocPitch(&d_image, &pitch, width * sizeof(unsigned short), height);
  shade<<<height, width>>>(d_image, pitch);
  cudaDeviceSynchronize();
  unsigned short corner = 0;
#ifdef FIXED
  cudaMemcpy(&corner, &row_of(d_image, pitch, height - 1)[width - 1], sizeof corner, cudaMemcpyDeviceToHost);
#else
  corner = row_of(d_image, pitch, height - 1)[width - 1];  // expect: host-deref
#endif
  cudaFree(d_image);
  puts(corner == 77 ? "ok" : "wrong");
  return corner != 77;
}
