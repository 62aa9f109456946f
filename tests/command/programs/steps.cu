// Takes the steps that its arguments name, in order, and then prints "done".
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void fill(int* cells) { cells[threadIdx.x] = 1; }

__global__ void spin(volatile int* flag) {
  while (*flag == 0) {
  }
}

static int* zeroed_cells() {
  int* cells = nullptr;
  if (cudaMalloc(&cells, 32 * sizeof(int)) != cudaSuccess || cudaMemset(cells, 0, 32 * sizeof(int)) != cudaSuccess)
    exit(9);
  return cells;
}

// Gives up after a minute.
static void wait_for_file(const char* name) {
  for (int i = 0; i < 6000 && access(name, F_OK) != 0; ++i) usleep(10000);
}

static void take(const char* step) {
  int* cells = zeroed_cells();
  if (strcmp(step, "fill") == 0) fill<<<1, 32>>>(cells);
  if (strcmp(step, "overrun") == 0) fill<<<1, 40>>>(cells);
  if (strcmp(step, "big-block") == 0) fill<<<1, 2048>>>(cells);
  if (strcmp(step, "empty-grid") == 0) fill<<<0, 32>>>(cells);
  if (strcmp(step, "allowed") == 0) fill<<<1, 4096>>>(cells);  // cuvet: allow(launch-config) on purpose
  if (strcmp(step, "spin") == 0) spin<<<1, 1>>>(cells);
  if (cudaDeviceSynchronize() != cudaSuccess) exit(9);
  if (strcmp(step, "leak") != 0) cudaFree(cells);
  if (strcmp(step, "wait") == 0) wait_for_file("go");
  if (strcmp(step, "abort") == 0) abort();
  if (strcmp(step, "fail") == 0) exit(3);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) take(argv[i]);
  puts("done");
}
