// Allocates a table of row pointers on the device, then fills it from the host.
#include <stdio.h>

#define ROWS 6
#define COLUMNS 32

__global__ void number(int** rows) { rows[blockIdx.x][threadIdx.x] = blockIdx.x * 100 + threadIdx.x; }

int main(void) {
  int *d_cells, **d_rows;
  cudaMalloc((void**)&d_cells, ROWS * COLUMNS * sizeof(int));
  cudaMalloc((void**)&d_rows, ROWS * sizeof(int*));
#ifdef FIXED
  int* rows[ROWS];
  for (int r = 0; r < ROWS; r++) rows[r] = &d_cells[r * COLUMNS];
  cudaMemcpy(d_rows, rows, sizeof rows, cudaMemcpyHostToDevice);
#else
  for (int r = 0; r < ROWS; r++) d_rows[r] = &d_cells[r * COLUMNS];  // expect: host-deref
#endif
  number<<<ROWS, COLUMNS>>>(d_rows);
  int last = 0;
  cudaMemcpy(&last, d_cells + ROWS * COLUMNS - 1, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(d_rows);
  cudaFree(d_cells);
  puts(last == 531 ? "ok" : "wrong");
  return last != 531;
}
