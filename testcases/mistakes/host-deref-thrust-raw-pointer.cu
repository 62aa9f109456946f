// Thrust runs an algorithm on the host when it is given raw pointers, also those into device memory.
// flags: -std=c++17
#include <cstdio>
#include <thrust/device_ptr.h>
#include <thrust/fill.h>

int main() {
  const int n = 500;
  int* d_marks;
  cudaMalloc(&d_marks, n * sizeof(int));
#ifdef FIXED
  thrust::fill_n(thrust::device_pointer_cast(d_marks), n, 7);
#else
  thrust::fill_n(d_marks, n, 7);  // expect: host-deref
#endif
  int last = 0;
  cudaMemcpy(&last, d_marks + n - 1, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(d_marks);
  puts(last == 7 ? "ok" : "wrong");
  return last != 7;
}
