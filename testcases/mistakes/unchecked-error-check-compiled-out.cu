// The checking helper only tests its argument in debug builds, so a failed allocation goes through it unseen.
#include <cstdio>

static cudaError_t checked(cudaError_t result) {
#ifdef FIXED
  if (result != cudaSuccess) fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
#endif
  return result;
}

int main() {
  size_t free_bytes = 0, total_bytes = 0;
  checked(cudaMemGetInfo(&free_bytes, &total_bytes));
  char* d_cache = nullptr;
  checked(cudaMalloc(&d_cache, 8 * total_bytes));  // expect: unchecked-error
  checked(cudaFree(d_cache));
  puts("ok");
  return 0;
}
