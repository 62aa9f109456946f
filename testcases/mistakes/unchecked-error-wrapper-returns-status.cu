// A method passes CUDA's status on to its caller, who drops it; the event was made without timing, so the time stays 0.
#include <cstdio>

class Stopwatch {
 public:
  Stopwatch() {
    cudaEventCreateWithFlags(&start_, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&stop_, cudaEventDisableTiming);
    cudaEventRecord(start_);
  }
  ~Stopwatch() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }
  __attribute__((noinline)) cudaError_t stop(float* milliseconds) {
    cudaEventRecord(stop_);
    cudaEventSynchronize(stop_);
    return cudaEventElapsedTime(milliseconds, start_, stop_);  // expect: unchecked-error
  }

 private:
  cudaEvent_t start_, stop_;
};

__global__ void idle() {}

int main() {
  Stopwatch watch;
  idle<<<1, 1>>>();
  float milliseconds = 0;
#ifdef FIXED
  if (watch.stop(&milliseconds) != cudaSuccess) milliseconds = -1;
#else
  watch.stop(&milliseconds);  // expect: unchecked-error
#endif
  printf("took %g ms\nok\n", milliseconds);
  return 0;
}
