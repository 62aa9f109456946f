// An iteration asks a lambda whether it has converged, and the lambda reads the device's flag directly.
#include <cstdio>

__global__ void relax(int* steps, bool* done) { *done = ++*steps == 4; }

template <typename Step, typename Test>
int iterate(Step step, Test converged) {
  int rounds = 0;
  do {
    step();
    rounds++;
  } while (!converged() && rounds < 100);  // expect: host-deref
  return rounds;
}

int main() {
  int* d_steps;
  bool* done;
  cudaMalloc(&d_steps, sizeof(int));
  cudaMemset(d_steps, 0, sizeof(int));
#ifdef FIXED
  cudaMallocManaged(&done, sizeof(bool));
#else
  cudaMalloc(&done, sizeof(bool));
#endif
  auto step = [=] {
    relax<<<1, 1>>>(d_steps, done);
    cudaDeviceSynchronize();
  };
  const int rounds = iterate(step, [done] { return *done; });  // expect: host-deref
  cudaFree(done);
  cudaFree(d_steps);
  puts(rounds == 4 ? "ok" : "wrong");
  return rounds != 4;
}
