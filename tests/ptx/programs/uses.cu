#include <cassert>
#include <cstdio>

struct Row {
  int length;
  double* values;
};

struct Table {
  char tag;
  Row* rows;
};

__device__ __noinline__ double& cell(Table table, int row, int column) { return table.rows[row].values[column]; }

__global__ void nested(int column, Table table) { cell(table, threadIdx.x, column) *= 2; }

__global__ void offset_first(size_t offset, char* bytes) { *(offset + bytes) = 1; }

__global__ void chosen(int* a, int* b, int which) { (which ? a : b)[threadIdx.x] = 1; }

__global__ void swapped(float* from, float* to, int steps) {
#pragma unroll 1
  for (int i = 0; i < steps; ++i) {
    to[threadIdx.x] = 1;
    float* other = from;
    from = to;
    to = other;
    __syncthreads();
  }
}

__global__ void words(const int* number, const int* truth, const unsigned* bytes, const int* moved, int* total) {
  total[1] = *number * 3;
  total[2] = __popc(*bytes & 0xFF00FF);
  total[3] = *moved;
  if (*truth) atomicAdd(total, 1);  // the atomic
}

__global__ void by_data(const int* index, int* out, int n) {
  out[index[0]] = 1;
  if (index[1] > 0) out[1000] = 2;
  out[threadIdx.x] = 3;
}

__global__ void asserted(int* out, int n) {
  if (n > 0) assert(threadIdx.x < 100);
  if (threadIdx.x >= n) __trap();
  out[threadIdx.x] = 1;
}

__global__ void staged(double* out) {
  extern __shared__ double tile[];
  tile[threadIdx.x + 1] = 1;
  __syncthreads();
  *out = tile[0];
}

__constant__ float taps[64];
__device__ unsigned depth[8];

__global__ void symbols(float* out) { *out = taps[threadIdx.x / 2] + depth[3] / 2; }

__global__ void prints(const unsigned* in, float real, size_t big) {
  printf("%f %f %d\n", in[0], real, big);
  printf("%*d\n", 5, 42);
  for (size_t i = 0; i < big; ++i) printf("none\n");
}

__global__ void indirect(void (*function)(int*), int* out) { function(out); }

__device__ void elsewhere(int* out);
__global__ void linked(int* out) { elsewhere(out + 2); }
