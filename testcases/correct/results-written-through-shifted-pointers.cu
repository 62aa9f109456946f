// Arrays with a lower bound other than 0, as in code from Fortran: the kernel gets a pointer before the buffer.
#include <cstdio>
#include <initializer_list>

__global__ void number(int* values, int first) { values[first + threadIdx.x] = first + threadIdx.x; }

int main() {
  constexpr int kCount = 1024;
  int* neighbour = nullptr;
  cudaMalloc(&neighbour, kCount * sizeof(int));
  bool right = true;
  for (const int first : {1, 65, kCount}) {
    int* values = nullptr;
    cudaMalloc(&values, kCount * sizeof(int));
    number<<<1, kCount>>>(values - first, first);
    int fetched = 0;
    cudaMemcpy(&fetched, values, sizeof fetched, cudaMemcpyDeviceToHost);
    right = right && fetched == first;
    cudaFree(values);
  }
  cudaFree(neighbour);
  std::puts(right ? "ok" : "wrong");
}
