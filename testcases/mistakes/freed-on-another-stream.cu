// Frees a scratch buffer on one stream while a kernel on another stream may still be writing it.
#include <cstdio>

__global__ void fill(int* scratch) { scratch[threadIdx.x] = threadIdx.x; }

int main() {
  cudaStream_t work, cleanup;
  cudaStreamCreateWithFlags(&work, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&cleanup, cudaStreamNonBlocking);
  int* scratch;
  if (cudaMallocAsync(&scratch, 256 * sizeof(int), work) != cudaSuccess) return 2;
  fill<<<1, 256, 0, work>>>(scratch);
#ifdef FIXED
  cudaFreeAsync(scratch, work);
#else
  cudaFreeAsync(scratch, cleanup);  // expect: missing-sync
#endif
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  cudaStreamDestroy(work);
  cudaStreamDestroy(cleanup);
  puts("ok");
}
