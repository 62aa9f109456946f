// Constructs a settings object in device memory with placement new, which runs on the host.
#include <cstdio>
#include <new>

struct Settings {
  float gain;
  int offset;
  Settings(float g, int o) : gain(g), offset(o) {}  // expect: host-deref
};

__global__ void apply(const Settings* settings, float* out) { *out = settings->gain * 10 + settings->offset; }

int main() {
  void* storage;
  float *d_out, out = 0;
  cudaMalloc(&storage, sizeof(Settings));
  cudaMalloc(&d_out, sizeof(float));
#ifdef FIXED
  const Settings staged(1.5f, 2);
  cudaMemcpy(storage, &staged, sizeof staged, cudaMemcpyHostToDevice);
#else
  new (storage) Settings(1.5f, 2);  // expect: host-deref
#endif
  apply<<<1, 1>>>(static_cast<Settings*>(storage), d_out);
  cudaMemcpy(&out, d_out, sizeof out, cudaMemcpyDeviceToHost);
  cudaFree(d_out);
  cudaFree(storage);
  puts(out == 17.0f ? "ok" : "wrong");
  return out != 17.0f;
}
