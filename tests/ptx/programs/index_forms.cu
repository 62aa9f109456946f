#include "index_forms.h"

__device__ Position here() {
  return {{threadIdx.x, threadIdx.y, threadIdx.z},
          {blockIdx.x, blockIdx.y, blockIdx.z},
          {blockDim.x, blockDim.y, blockDim.z},
          {gridDim.x, gridDim.y, gridDim.z}};
}

#define CUVET_DEFINE_KERNEL(name, ...) \
  extern "C" __global__ void name(int* p, int n, int m) { name##_form(here(), p, n, m); }
CUVET_INDEX_FORMS(CUVET_DEFINE_KERNEL)
