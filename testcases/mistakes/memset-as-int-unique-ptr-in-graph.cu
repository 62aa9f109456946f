// A captured graph resets each round's budget to 20 with a memset node; the floats are owned by a unique_ptr.
#include <cstdio>
#include <memory>

struct DeviceDeleter {
  void operator()(void* memory) const { cudaFree(memory); }
};

template <typename T>
std::unique_ptr<T[], DeviceDeleter> make_device(size_t count) {
  void* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(T));
  return std::unique_ptr<T[], DeviceDeleter>(static_cast<T*>(memory));
}

__global__ void add(float* budget, float amount) { budget[threadIdx.x] += amount; }

int main() {
  const int n = 32;
  auto budget = make_device<float>(n);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t round;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
#ifdef FIXED
  cudaMemsetAsync(budget.get(), 0, n * sizeof(float), stream);
  add<<<1, n, 0, stream>>>(budget.get(), 20);
#else
  cudaMemsetAsync(budget.get(), 20, n * sizeof(float), stream);  // expect: memset-as-int
#endif
  add<<<1, n, 0, stream>>>(budget.get(), -3);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&round, graph);
  for (int i = 0; i < 3; i++) cudaGraphLaunch(round, stream);
  float left = 0;
  cudaMemcpy(&left, budget.get(), sizeof left, cudaMemcpyDeviceToHost);
  cudaGraphExecDestroy(round);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  puts(left == 17 ? "ok" : "wrong");
  return left != 17;
}
