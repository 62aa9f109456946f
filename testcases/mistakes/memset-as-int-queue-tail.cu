// A work queue starts with its source node in it, and its tail counter is set to 1 with cudaMemset.
#include <cstdio>

__global__ void enqueue(unsigned* tail, int* queue, unsigned capacity) {
  unsigned slot = atomicAdd(tail, 1u);
  if (slot < capacity) queue[slot] = threadIdx.x;
}

int main() {
  const unsigned capacity = 64;
  unsigned *d_tail, tail = 0;
  int* d_queue;
  cudaMalloc(&d_tail, sizeof(unsigned));
  cudaMalloc(&d_queue, capacity * sizeof(int));
#ifdef FIXED
  cudaMemset(d_tail, 0, sizeof(unsigned));
  cudaMemset(d_tail, 1, 1);
#else
  cudaMemset(d_tail, 1, sizeof(unsigned));  // expect: memset-as-int
#endif
  enqueue<<<1, 20>>>(d_tail, d_queue, capacity);
  cudaMemcpy(&tail, d_tail, sizeof tail, cudaMemcpyDeviceToHost);
  cudaFree(d_queue);
  cudaFree(d_tail);
  puts(tail == 21 ? "ok" : "wrong");
  return tail != 21;
}
