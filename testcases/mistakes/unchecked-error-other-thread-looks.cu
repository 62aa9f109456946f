// A worker thread's call fails, and main asks for the last error afterwards; but each thread has its own.
#include <cstdio>
#include <pthread.h>

static void* select_device(void* device) {
#ifdef FIXED
  cudaSetDevice(*static_cast<int*>(device));
  if (cudaGetLastError() != cudaSuccess) fputs("staying on device 0\n", stderr);
#else
  cudaSetDevice(*static_cast<int*>(device));  // expect: unchecked-error
#endif
  return nullptr;
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess) return 2;
  pthread_t worker;
  pthread_create(&worker, nullptr, select_device, &devices);
  pthread_join(worker, nullptr);
  if (cudaGetLastError() != cudaSuccess) return 2;
  puts("ok");
  return 0;
}
