// A buffer template's fill(value) is built on cudaMemset, which only works for the zero that it was first used with.
#include <cstdio>

template <typename T>
struct DeviceVector {
  T* data = nullptr;
  size_t size;
  explicit DeviceVector(size_t n) : size(n) { cudaMalloc(&data, n * sizeof(T)); }
  ~DeviceVector() { cudaFree(data); }
  void fill(T value) { cudaMemset(data, value, size * sizeof(T)); }  // expect: memset-as-int
};

template <typename T>
__global__ void spend(const T* lives, int* left) { left[threadIdx.x] += lives[threadIdx.x] - 1; }

int main() {
#ifdef FIXED
  DeviceVector<unsigned char> lives(96);
#else
  DeviceVector<int> lives(96);
#endif
  DeviceVector<int> left(96);
  left.fill(0);
  lives.fill(3);  // expect: memset-as-int
  spend<<<1, 96>>>(lives.data, left.data);
  int last = 0;
  cudaMemcpy(&last, left.data + 95, sizeof last, cudaMemcpyDeviceToHost);
  puts(last == 2 ? "ok" : "wrong");
  return last != 2;
}
