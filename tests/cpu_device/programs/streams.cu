#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "expect.h"

// The digits of the result tell the order in which the kernels ran.
__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

struct Pair {
  explicit Pair(unsigned flags) {
    OK(cudaStreamCreateWithFlags(&first, flags));
    OK(cudaStreamCreateWithFlags(&second, flags));
    OK(cudaEventCreate(&event));
    append<<<1, 1>>>(number, 0);  // loading a kernel may wait for the device
    OK(cudaDeviceSynchronize());
  }
  ~Pair() {
    OK(cudaStreamDestroy(first));
    OK(cudaStreamDestroy(second));
    OK(cudaEventDestroy(event));
    OK(cudaFree(number));
  }
  int result() const {
    OK(cudaDeviceSynchronize());
    return read(number);
  }
  cudaStream_t first, second;
  cudaEvent_t event;
  int* number = zeroed<int>();
};

void work_is_asynchronous() {
  Pair pair(cudaStreamNonBlocking);
  Gate gate(pair.first);
  append<<<1, 1, 0, pair.first>>>(pair.number, 2);
  OK(cudaEventRecord(pair.event, pair.first));
  append<<<1, 1, 0, pair.second>>>(pair.number, 1);
  OK(cudaStreamSynchronize(pair.second));
  EXPECT_EQ(cudaStreamQuery(pair.first), cudaErrorNotReady);
  EXPECT_EQ(cudaEventQuery(pair.event), cudaErrorNotReady);
  OK(cudaGetLastError());
  OK(cudaStreamWaitEvent(pair.second, pair.event));
  append<<<1, 1, 0, pair.second>>>(pair.number, 3);
  gate.open();
  EXPECT_EQ(pair.result(), 123);
  OK(cudaEventQuery(pair.event));
}

void legacy_stream_orders_blocking_streams() {
  Pair pair(cudaStreamDefault);
  Gate gate(pair.first);
  append<<<1, 1, 0, pair.first>>>(pair.number, 1);
  append<<<1, 1, 0, cudaStreamLegacy>>>(pair.number, 2);
  append<<<1, 1, 0, pair.second>>>(pair.number, 3);
  gate.open();
  EXPECT_EQ(pair.result(), 123);
}

void null_stream_follows_the_build() {
  Pair pair(cudaStreamDefault);
  Gate gate(pair.first);
  append<<<1, 1, 0, pair.first>>>(pair.number, 1);
  append<<<1, 1>>>(pair.number, 2);
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  EXPECT_EQ(read(pair.number), 2);
  constexpr int kOrder = 21;
#else
  constexpr int kOrder = 12;
#endif
  gate.open();
  EXPECT_EQ(pair.result(), kOrder);
}

void only_pinned_sources_are_read_late() {
  Pair pair(cudaStreamNonBlocking);
  int* device = zeroed<int>(2);
  int *pinned = nullptr, pageable = 1;
  OK(cudaMallocHost(&pinned, sizeof(int)));
  OK(cudaMemcpyAsync(device, &pageable, sizeof(int), cudaMemcpyHostToDevice, pair.first));
  pageable = 2;
  OK(cudaLaunchHostFunc(
      pair.first, [](void* value) { *static_cast<int*>(value) = 3; }, pinned));
  OK(cudaMemcpyAsync(device + 1, pinned, sizeof(int), cudaMemcpyHostToDevice, pair.first));
  int back[2] = {};
  OK(cudaMemcpyAsync(back, device, sizeof back, cudaMemcpyDeviceToHost, pair.first));
  EXPECT(back[0] == 1 && back[1] == 3);
  OK(cudaFreeHost(pinned));
  OK(cudaFree(device));
}

void events_tell_time() {
  cudaEvent_t start, end, untimed;
  float milliseconds = 0;
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  OK(cudaEventQuery(start));
  FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
  OK(cudaEventRecord(start));
  OK(cudaLaunchHostFunc(
      nullptr, [](void*) { usleep(5000); }, nullptr));
  OK(cudaEventRecord(untimed));
  OK(cudaEventRecord(end));
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds >= 4);
  FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, untimed));
  for (cudaEvent_t event : {start, end, untimed}) OK(cudaEventDestroy(event));
}

void threads_have_their_own_stream_and_error() {
  int* numbers = zeroed<int>(8);
  std::vector<std::thread> threads;
  EXPECT_EQ(cudaSetDevice(99), cudaErrorInvalidDevice);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([=] {
      for (int digit : {1, 2, 3}) append<<<1, 1, 0, cudaStreamPerThread>>>(numbers + i, digit);
      OK(cudaGetLastError());
      OK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
  for (int i = 0; i < 8; ++i) EXPECT_EQ(read(numbers + i), 123);
  OK(cudaFree(numbers));
}

void a_forked_child_has_no_device() {
  if (fork() == 0) _exit(cudaDeviceSynchronize());
  int status = 0;
  wait(&status);
  EXPECT_EQ(WEXITSTATUS(status), cudaErrorInitializationError);
}

__global__ void trap() { __trap(); }

void a_fault_is_sticky() {
  void* device = nullptr;
  int count = 0;
  trap<<<1, 1>>>();
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
  EXPECT_EQ(cudaGetLastError(), cudaErrorLaunchFailure);
  EXPECT_EQ(cudaMalloc(&device, 4), cudaErrorLaunchFailure);
  OK(cudaGetDeviceCount(&count));
}

int main() {
  for (auto test : {work_is_asynchronous, legacy_stream_orders_blocking_streams, null_stream_follows_the_build,
                    only_pinned_sources_are_read_late, events_tell_time, threads_have_their_own_stream_and_error,
                    a_forked_child_has_no_device, a_fault_is_sticky}) {
    test();
  }
  return finish();
}
