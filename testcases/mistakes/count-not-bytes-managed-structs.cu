// Managed memory for an array of structs is sized by their number, and the host then fills all of them.
#include <cstdio>

struct Body {
  float x, y, z;
  float mass;
  int cell;
};

__global__ void bin(Body* bodies, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) bodies[i].cell = static_cast<int>(bodies[i].x / 4);
}

int main() {
  const int n = 100;
  Body* bodies;
#ifdef FIXED
  cudaMallocManaged(&bodies, n * sizeof *bodies);
#else
  cudaMallocManaged(&bodies, n);  // expect: count-not-bytes
#endif
  for (int i = 0; i < n; i++) bodies[i] = {static_cast<float>(i), 0, 0, 1, -1};
  bin<<<1, 128>>>(bodies, n);
  cudaDeviceSynchronize();
  const bool right = bodies[n - 1].cell == (n - 1) / 4;
  cudaFree(bodies);
  puts(right ? "ok" : "wrong");
  return !right;
}
