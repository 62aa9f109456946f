// A device buffer class offers operator[], which host code then uses to read a result.
#include <cstdio>

template <typename T>
class Buffer {
 public:
  explicit Buffer(size_t count) { cudaMalloc(&data_, count * sizeof(T)); }
  ~Buffer() { cudaFree(data_); }
  T* data() { return data_; }
#ifdef FIXED
  T operator[](size_t i) const {
    T value;
    cudaMemcpy(&value, &data_[i], sizeof(T), cudaMemcpyDeviceToHost);
    return value;
  }
#else
  T operator[](size_t i) const { return data_[i]; }  // expect: host-deref
#endif

 private:
  T* data_ = nullptr;
};

__global__ void cubes(long* out) { out[threadIdx.x] = 1L * threadIdx.x * threadIdx.x * threadIdx.x; }

int main() {
  Buffer<long> table(64);
  cubes<<<1, 64>>>(table.data());
  cudaDeviceSynchronize();
  const bool right = table[10] == 1000;
  puts(right ? "ok" : "wrong");
  return !right;
}
