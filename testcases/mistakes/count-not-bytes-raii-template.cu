// A buffer template forgets sizeof(T) in its constructor, which went unnoticed while it only held bytes.
#include <cstdio>

template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) {
#ifdef FIXED
    cudaMalloc(reinterpret_cast<void**>(&data_), count_ * sizeof(T));
#else
    cudaMalloc(reinterpret_cast<void**>(&data_), count_);  // expect: count-not-bytes
#endif
  }
  ~DeviceArray() { cudaFree(data_); }
  T* get() const { return data_; }
  T at(size_t i) const {
    T value{};
    cudaMemcpy(&value, data_ + i, sizeof(T), cudaMemcpyDeviceToHost);
    return value;
  }

 private:
  size_t count_;
  T* data_ = nullptr;
};

__global__ void classify(unsigned char* kinds, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) kinds[i] = i % 7;
}
__global__ void weigh(const unsigned char* kinds, float* weights, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) weights[i] = 0.5f * kinds[i];
}

int main() {
  const int n = 3000;
  DeviceArray<unsigned char> kinds(n);
  DeviceArray<float> weights(n);
  classify<<<1, 128>>>(kinds.get(), n);
  weigh<<<1, 128>>>(kinds.get(), weights.get(), n);
  const bool right = weights.at(n - 1) == 0.5f * ((n - 1) % 7);
  puts(right ? "ok" : "wrong");
  return !right;
}
