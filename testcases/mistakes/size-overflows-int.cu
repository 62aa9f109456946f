// Computes a buffer's size in an int, which goes negative, and never looks at what cudaMalloc says.
#include <cstdio>

__global__ void mark(char* volume) { volume[threadIdx.x] = 1; }

int main(int argc, char**) {
#ifdef FIXED
  unsigned side = 13 * argc;
#else
  unsigned side = 1300 * argc;
#endif
  int bytes = side * side * side;
  char* volume = nullptr;
  cudaMalloc(&volume, bytes);  // expect: unchecked-error
  mark<<<1, 32>>>(volume);
  char first = 0;
  cudaMemcpy(&first, volume, 1, cudaMemcpyDeviceToHost);
  cudaFree(volume);
  puts(first == 1 ? "ok" : "wrong");
  return first != 1;
}
