// A lambda grows a workspace for each batch; the late batch that does not fit fails unseen, and its kernel gets null.
#include <cstdio>
#include <initializer_list>

__global__ void touch(float* workspace) { workspace[threadIdx.x] = 1.0f; }

int main() {
  float* d_workspace = nullptr;
  auto resize = [&](size_t count) {
    cudaFree(d_workspace);
    d_workspace = nullptr;
    return cudaMalloc(&d_workspace, count * sizeof(float));  // expect: unchecked-error
  };
  for (size_t shift : {8, 9, 10, 11, 12, 13, 14, 42}) {
#ifdef FIXED
    if (resize(size_t{1} << shift) != cudaSuccess) break;
#else
    resize(size_t{1} << shift);  // expect: unchecked-error
#endif
    touch<<<1, 256>>>(d_workspace);
  }
  cudaDeviceSynchronize();
  cudaFree(d_workspace);
  puts("ok");
  return 0;
}
