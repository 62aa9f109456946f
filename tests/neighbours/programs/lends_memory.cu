// A child writes into its parent's device memory, through an IPC handle.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

__global__ void answer(int* value) { *value = 42; }

int main() {
  int ends[2];
  if (pipe(ends) != 0) return 2;
  cudaIpcMemHandle_t handle;
  int* value = nullptr;
  if (fork() == 0) {
    if (read(ends[0], &handle, sizeof handle) != sizeof handle) return 2;
    if (cudaIpcOpenMemHandle(reinterpret_cast<void**>(&value), handle, cudaIpcMemLazyEnablePeerAccess)) return 3;
    answer<<<1, 1>>>(value);
    return cudaDeviceSynchronize() || cudaIpcCloseMemHandle(value);
  }
  cudaMalloc(&value, sizeof(int));
  cudaIpcGetMemHandle(&handle, value);
  int status = 0, result = 0;
  if (write(ends[1], &handle, sizeof handle) != sizeof handle || wait(&status) < 0 || status != 0) return 1;
  cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost);
  printf("%d\n", result);
  return cudaFree(value);
}
