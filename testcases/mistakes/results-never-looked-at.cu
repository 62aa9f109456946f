// Discards the result of a memset. Nothing fails in this run, so only the rule that is off by default has a word to say.
// options: --enable ignored-result
#include <cstdio>

int main() {
  int* counters;
  if (cudaMalloc(&counters, 64) != cudaSuccess) return 2;
#ifdef FIXED
  if (cudaMemset(counters, 0, 64) != cudaSuccess) return 2;
#else
  cudaMemset(counters, 0, 64);  // expect: ignored-result
#endif
  if (cudaFree(counters) != cudaSuccess) return 2;
  puts("ok");
}
