// A struct in managed memory can be read on the host, but the array that it points to came from cudaMalloc.
#include <cstdio>

struct Signal {
  int length;
  float* samples;
};

__global__ void amplify(Signal* signal) {
  if (threadIdx.x < signal->length) signal->samples[threadIdx.x] *= 4.0f;
}

static Signal* make_signal(int length) {
  Signal* signal;
  cudaMallocManaged(&signal, sizeof(Signal));
  signal->length = length;
#ifdef FIXED
  cudaMallocManaged(&signal->samples, length * sizeof(float));
#else
  cudaMalloc(&signal->samples, length * sizeof(float));
#endif
  for (int i = 0; i < length; i++) signal->samples[i] = i;  // expect: host-deref
  return signal;
}

int main() {
  Signal* signal = make_signal(50);
  amplify<<<1, 64>>>(signal);
  cudaDeviceSynchronize();
  const bool right = signal->samples[49] == 196.0f;
  cudaFree(signal->samples);
  cudaFree(signal);
  puts(right ? "ok" : "wrong");
  return !right;
}
