// Steps through the rows of a pitched image by adding the pitch, which is in bytes, to a float pointer.
#include <cstdio>

__global__ void shade(float* image, size_t pitch, int width) {
#ifdef FIXED
  float* row = (float*)((char*)image + blockIdx.x * pitch);
#else
  float* row = image + blockIdx.x * pitch;
#endif
  if (threadIdx.x < width) row[threadIdx.x] = blockIdx.x;  // expect: kernel-out-of-bounds
}

int main() {
  const int width = 100, height = 30;
  float *image, last = 0;
  size_t pitch;
  if (cudaMallocPitch(&image, &pitch, width * sizeof(float), height) != cudaSuccess) return 2;
  shade<<<height, 128>>>(image, pitch, width);
  cudaMemcpy(&last, (char*)image + (height - 1) * pitch, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(image);
  puts(last == height - 1 ? "ok" : "wrong");
  return last != height - 1;
}
