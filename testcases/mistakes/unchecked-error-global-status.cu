// Keeps each result in a global, and looks at it after every call but the last.
#include <cstdio>

cudaError_t status;

static bool failed() { return status != cudaSuccess; }

int main() {
  int devices = 0;
  status = cudaGetDeviceCount(&devices);
  if (failed()) return 2;
  status = cudaSetDevice(devices);  // expect: unchecked-error
#ifdef FIXED
  if (failed()) status = cudaSetDevice(--devices);
#endif
  int chosen = 0;
  cudaGetDevice(&chosen);
  puts(chosen == devices ? "ok" : "wrong");
  return chosen != devices;
}
