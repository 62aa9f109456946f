// An allocator for std::vector passes the number of elements that it is asked for straight on to cudaHostAlloc.
#include <cstdio>
#include <vector>

template <typename T>
struct PinnedAllocator {
  using value_type = T;
  T* allocate(size_t count) {
    void* memory = nullptr;
#ifdef FIXED
    cudaHostAlloc(&memory, count * sizeof(T), cudaHostAllocDefault);
#else
    cudaHostAlloc(&memory, count, cudaHostAllocDefault);  // expect: count-not-bytes
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t) { cudaFreeHost(memory); }
};

__global__ void ramp(double* out) { out[threadIdx.x] = 0.25 * threadIdx.x; }

int main() {
  const int n = 60;
  std::vector<double, PinnedAllocator<double>> levels(n);
  double* d_levels;
  cudaMalloc(&d_levels, n * sizeof(double));
  ramp<<<1, n>>>(d_levels);
  cudaMemcpy(levels.data(), d_levels, n * sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(d_levels);
  puts(levels.back() == 0.25 * (n - 1) ? "ok" : "wrong");
  return levels.back() != 0.25 * (n - 1);
}
