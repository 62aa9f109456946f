// A host function queued on a stream gets the device buffer where the pinned copy of it was meant.
#include <cstdio>

static int seen;

__global__ void score(int* result) { *result = 88; }

static void CUDART_CB note_score(void* result) {
  seen = *static_cast<int*>(result);  // expect: host-deref
}

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  int *d_result, *h_result;
  cudaMallocAsync(&d_result, sizeof(int), stream);
  cudaMallocHost(&h_result, sizeof(int));
  score<<<1, 1, 0, stream>>>(d_result);
  cudaMemcpyAsync(h_result, d_result, sizeof(int), cudaMemcpyDeviceToHost, stream);
#ifdef FIXED
  cudaLaunchHostFunc(stream, note_score, h_result);
#else
  cudaLaunchHostFunc(stream, note_score, d_result);
#endif
  cudaStreamSynchronize(stream);
  cudaFreeAsync(d_result, stream);
  cudaFreeHost(h_result);
  cudaStreamDestroy(stream);
  puts(seen == 88 ? "ok" : "wrong");
  return seen != 88;
}
