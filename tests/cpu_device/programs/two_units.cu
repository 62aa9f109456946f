// Built twice with -rdc=true, once with -DSECOND_UNIT, and linked.

#include "expect.h"

#ifdef SECOND_UNIT
__device__ int offset = 2;
__device__ int twice(int value) { return 2 * value; }
#else
extern __device__ int offset;
__device__ int twice(int value);

__global__ void compute(int* out) { *out = twice(20) + offset; }

int main() {
  int* out = zeroed<int>();
  const int three = 3;
  OK(cudaMemcpyToSymbol(offset, &three, sizeof three));
  compute<<<1, 1>>>(out);
  EXPECT_EQ(read(out), 43);
  OK(cudaFree(out));
  return finish();
}
#endif
