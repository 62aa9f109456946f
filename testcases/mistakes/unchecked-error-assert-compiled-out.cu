// The only test of a status is in an assert, and NDEBUG removes it.
// flags: -DNDEBUG
#include <cassert>
#include <cstdio>

template <typename T>
T* reserve(size_t count) {
  T* memory = nullptr;
  [[maybe_unused]] const cudaError_t status = cudaMallocManaged(&memory, count * sizeof(T), 0);  // expect: unchecked-error
  assert(status == cudaSuccess);
#ifdef FIXED
  if (status != cudaSuccess) cudaMallocManaged(&memory, count * sizeof(T));
#endif
  return memory;
}

int main() {
  int* totals = reserve<int>(16);
  totals[3] = 1;
  cudaFree(totals);
  puts("ok");
  return 0;
}
