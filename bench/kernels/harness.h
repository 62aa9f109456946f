// Times kernels, and prints one line for each: its name, the median in milliseconds, and a hash of its output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

__host__ __device__ inline uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352dU;
  x = (x ^ x >> 15) * 0x846ca68bU;
  return x ^ x >> 16;
}

inline float small_float(uint32_t i) { return static_cast<float>(scramble(i) % 16) / 8; }

// Device memory that holds make(0), make(1) and so on.
template <typename T>
class Buffer {
 public:
  template <typename Make>
  Buffer(size_t count, Make make) : count_(count) {
    std::vector<T> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = make(i);
    require(cudaMalloc(&data_, bytes()));
    require(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }
  explicit Buffer(size_t count) : count_(count) {
    require(cudaMalloc(&data_, bytes()));
    require(cudaMemset(data_, 0, bytes()));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { require(cudaFree(data_)); }

  operator T*() const { return data_; }
  T* get() const { return data_; }
  size_t bytes() const { return count_ * sizeof(T); }

  uint32_t hash() const {
    std::vector<uint32_t> words(bytes() / 4);
    require(cudaMemcpy(words.data(), data_, words.size() * 4, cudaMemcpyDeviceToHost));
    uint32_t hash = 0;
    for (const uint32_t word : words) hash = hash * 31 + word;
    return hash;
  }

 private:
  T* data_ = nullptr;
  size_t count_;
};

__global__ void wait_a_while() {
  for (const long long start = clock64(); clock64() - start < 400000;) {
  }
}

// The hash is of the first run's output. REPEATS in the environment says how many more are timed.
template <typename T, typename Launch>
void measure(const char* name, const Buffer<T>& output, Launch launch) {
  launch();
  require(cudaGetLastError());
  const uint32_t hash = output.hash();
  cudaEvent_t start, stop;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  const char* repeats = std::getenv("REPEATS");
  std::vector<float> times(repeats != nullptr ? std::atoi(repeats) : 9);
  for (float& time : times) {
    // While this runs the host gets ahead, so that its time is left out.
    wait_a_while<<<1, 1>>>();
    require(cudaEventRecord(start));
    launch();
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    require(cudaEventElapsedTime(&time, start, stop));
  }
  std::sort(times.begin(), times.end());
  std::printf("%s %.5f %08x\n", name, times[times.size() / 2], hash);
  require(cudaEventDestroy(start));
  require(cudaEventDestroy(stop));
}

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
