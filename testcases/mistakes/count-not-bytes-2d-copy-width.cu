// cudaMemcpy2D takes its width in bytes but its height in rows; the upload gives both in elements.
#include <cstdio>

constexpr int kWidth = 96, kHeight = 20;
static float image[kHeight][kWidth];

__global__ void brighten(float* pixels, size_t pitch) {
  float* row = reinterpret_cast<float*>(reinterpret_cast<char*>(pixels) + blockIdx.x * pitch);
  row[threadIdx.x] += 10.0f;
}

int main() {
  for (auto& row : image)
    for (float& pixel : row) pixel = 5.0f;
  float* d_pixels;
  size_t pitch;
  cudaMallocPitch(&d_pixels, &pitch, kWidth * sizeof(float), kHeight);
#ifdef FIXED
  cudaMemcpy2D(d_pixels, pitch, image, sizeof image[0], kWidth * sizeof(float), kHeight, cudaMemcpyHostToDevice);
#else
  cudaMemcpy2D(d_pixels, pitch, image, sizeof image[0], kWidth, kHeight, cudaMemcpyHostToDevice);  // expect: count-not-bytes
#endif
  brighten<<<kHeight, kWidth>>>(d_pixels, pitch);
  cudaMemcpy2D(image, sizeof image[0], d_pixels, pitch, sizeof image[0], kHeight, cudaMemcpyDeviceToHost);
  cudaFree(d_pixels);
  const bool right = image[kHeight - 1][kWidth - 1] == 15.0f;
  puts(right ? "ok" : "wrong");
  return !right;
}
