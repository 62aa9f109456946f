// Bad accesses that the run has to outlive. The argument picks one.
#include <cstdio>
#include <string>

__global__ void flood(int* values) { values[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void search(const int* values, int* place) {
  int i = 0;
  while (values[i] != 7) ++i;
  *place = i;
}

__device__ __noinline__ void put(int* array, int i) { array[i] = 1; }
__global__ void pass_shared(int* out, int i) {
  __shared__ int first[8], second[8];
  put(first, i);
  put(second, 0);
  *out = first[0] + second[0];
}

int main(int argc, char** argv) {
  const std::string which = argc > 1 ? argv[1] : "";
  int* values = nullptr;
  if (cudaMalloc(&values, 256 * sizeof(int)) != cudaSuccess || cudaMemset(values, 0, 256 * sizeof(int)) != cudaSuccess)
    return 1;
  if (which == "flood") flood<<<1 + 4096, 256>>>(values);
  if (which == "search") search<<<1, 1>>>(values, values);
  if (which == "callee") pass_shared<<<1, 1>>>(values, 8);
  if (which == "graph" || which == "replayed") {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    flood<<<1, 256, 0, cudaStreamPerThread>>>(values);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&runnable, graph);
    cudaGraphDestroy(graph);
    for (int i = 0; which == "replayed" && i < 10; ++i) cudaGraphLaunch(runnable, cudaStreamPerThread);
    cudaFree(values);
    values = nullptr;
    cudaGraphLaunch(runnable, cudaStreamPerThread);
  }
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  cudaFree(values);
}
