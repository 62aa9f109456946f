// These programs state how CUDA behaves. Each prints `ok` on an H100, and has to on the CPU device.
#pragma once

#include <atomic>
#include <cstdio>
#include <thread>

inline int failures = 0;

inline void expect_equal(long long found, long long wanted, const char* text, int line) {
  if (found == wanted) return;
  std::printf("line %d: %s is %lld, not %lld\n", line, text, found, wanted);
  ++failures;
}

#define EXPECT_EQ(found, wanted) expect_equal((long long)(found), (long long)(wanted), #found, __LINE__)
#define EXPECT(condition) EXPECT_EQ(static_cast<bool>(condition), true)
#define OK(...) EXPECT_EQ((__VA_ARGS__), cudaSuccess)
// The error is also the last error, once.
#define FAILS(error, ...) \
  (EXPECT_EQ((__VA_ARGS__), error), EXPECT_EQ(cudaGetLastError(), error), OK(cudaGetLastError()))
#define LAUNCH_FAILS(error, ...)          \
  do {                                    \
    __VA_ARGS__;                          \
    EXPECT_EQ(cudaGetLastError(), error); \
  } while (false)

inline int finish() {
  if (failures == 0) std::puts("ok");
  return failures == 0 ? 0 : 1;
}

template <typename T>
T read(const T* device) {
  T value{};
  OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

template <typename T>
T* zeroed(size_t count = 1) {
  T* device = nullptr;
  OK(cudaMalloc(&device, count * sizeof(T)));
  OK(cudaMemset(device, 0, count * sizeof(T)));
  OK(cudaDeviceSynchronize());
  return device;
}

// Holds a stream up until it is opened.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) { OK(cudaLaunchHostFunc(stream, wait, &open_)); }
  void open() { open_ = true; }

 private:
  static void wait(void* flag) {
    while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
  }
  std::atomic<bool> open_{false};
};
