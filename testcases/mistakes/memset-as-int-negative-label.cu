// Marks cells as unvisited with -2 through a void* helper; only -1 survives being repeated in every byte.
#include <cstdio>

#ifdef FIXED
constexpr int kUnvisited = -1;
#else
constexpr int kUnvisited = -2;
#endif

static void set_all(void* memory, int value, size_t bytes) {
  if (cudaMemset(memory, value, bytes) != cudaSuccess) puts("cannot set");  // expect: memset-as-int
}

__global__ void visit(int* labels) {
  if (labels[threadIdx.x] == kUnvisited) labels[threadIdx.x] = threadIdx.x / 10;
}

int main() {
  const int n = 90;
  int *d_labels, labels[n];
  cudaMalloc(&d_labels, sizeof labels);
  set_all(d_labels, kUnvisited, sizeof labels);  // expect: memset-as-int
  visit<<<1, n>>>(d_labels);
  cudaMemcpy(labels, d_labels, sizeof labels, cudaMemcpyDeviceToHost);
  cudaFree(d_labels);
  puts(labels[n - 1] == 8 ? "ok" : "wrong");
  return labels[n - 1] != 8;
}
