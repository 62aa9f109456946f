// A pipeline uploads one chunk on each stream, with the right offsets but the chunk's length in elements.
#include <cstdio>

__global__ void square(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= x[i];
}

int main() {
  const int streams = 3, chunk = 1024, n = streams * chunk;
  float *host, *device;
  cudaMallocHost(&host, n * sizeof(float));
  cudaMalloc(&device, n * sizeof(float));
  for (int i = 0; i < n; i++) host[i] = 3.0f;
  cudaStream_t stream[streams];
  for (int s = 0; s < streams; s++) {
    cudaStreamCreate(&stream[s]);
    const int first = s * chunk;
#ifdef FIXED
    cudaMemcpyAsync(device + first, host + first, chunk * sizeof(float), cudaMemcpyHostToDevice, stream[s]);
#else
    cudaMemcpyAsync(device + first, host + first, chunk, cudaMemcpyHostToDevice, stream[s]);  // expect: count-not-bytes
#endif
    square<<<chunk / 256, 256, 0, stream[s]>>>(device + first, chunk);
    cudaMemcpyAsync(host + first, device + first, chunk * sizeof(float), cudaMemcpyDeviceToHost, stream[s]);
  }
  cudaDeviceSynchronize();
  const bool right = host[n - 1] == 9.0f;
  for (cudaStream_t s : stream) cudaStreamDestroy(s);
  cudaFree(device);
  cudaFreeHost(host);
  puts(right ? "ok" : "wrong");
  return !right;
}
