// A growable device list moves its items to the larger buffer with their number as the size of the copy.
#include <cstdio>

struct IdList {
  int* items = nullptr;
  int size = 0;

  void grow(int capacity) {
    int* larger;
    cudaMallocAsync(&larger, capacity * sizeof(int), 0);
    if (items != nullptr) {
#ifdef FIXED
      cudaMemcpyAsync(larger, items, size * sizeof(int), cudaMemcpyDeviceToDevice);
#else
      cudaMemcpyAsync(larger, items, size, cudaMemcpyDeviceToDevice);  // expect: count-not-bytes
#endif
      cudaFreeAsync(items, 0);
    }
    items = larger;
  }
};

__global__ void append(int* items, int first) { items[first + threadIdx.x] = first + threadIdx.x; }
__global__ void total(const int* items, int* sum) { atomicAdd(sum, items[threadIdx.x]); }

int main() {
  IdList list;
  for (int batch = 0; batch < 2; batch++) {
    list.grow(list.size + 160);
    append<<<1, 160>>>(list.items, list.size);
    list.size += 160;
  }
  int *d_sum, sum = 0;
  cudaMalloc(&d_sum, sizeof sum);
  cudaMemset(d_sum, 0, sizeof sum);
  total<<<1, list.size>>>(list.items, d_sum);
  cudaMemcpy(&sum, d_sum, sizeof sum, cudaMemcpyDeviceToHost);
  cudaFree(d_sum);
  cudaFree(list.items);
  puts(sum == 319 * 320 / 2 ? "ok" : "wrong");
  return sum != 319 * 320 / 2;
}
