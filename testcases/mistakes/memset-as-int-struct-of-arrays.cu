// A struct of arrays, passed to the kernel by value, has its bool flags and its 64-bit generations both set to 1.
#include <cstdio>

struct Population {
  bool* alive;
  long long* generation;
  int size;
};

__global__ void breed(Population p) {
  int i = threadIdx.x;
  if (i < p.size && p.alive[i]) p.generation[i] += 1;
}

int main() {
  Population p{nullptr, nullptr, 48};
  cudaMalloc(&p.alive, p.size * sizeof(bool));
  cudaMalloc(&p.generation, p.size * sizeof(long long));
  cudaMemset(p.alive, 1, p.size * sizeof(bool));
#ifdef FIXED
  cudaMemset(p.generation, 0, p.size * sizeof(long long));
  breed<<<1, 64>>>(p);
#else
  cudaMemset(p.generation, 1, p.size * sizeof(long long));  // expect: memset-as-int
#endif
  breed<<<1, 64>>>(p);
  long long generation = 0;
  cudaMemcpy(&generation, p.generation, sizeof generation, cudaMemcpyDeviceToHost);
  cudaFree(p.generation);
  cudaFree(p.alive);
  puts(generation == 2 ? "ok" : "wrong");
  return generation != 2;
}
