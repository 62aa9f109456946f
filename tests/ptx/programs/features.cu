// One use of each thing that makes nvcc write a different kind of PTX.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

struct __attribute__((packed)) Packed {
  char tag;
  int* pointer;
};

struct Shape {
  __device__ virtual float area() const = 0;
};

__device__ int table[4] = {1, 2, 3};
__device__ Packed packed = {1, table};
__managed__ float managed = 1.5f;
__constant__ double weights[2] = {1, 2};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ int (*chosen)(int) = fibonacci;

extern "C" __global__ void __launch_bounds__(128, 2) bounded(char tag, double scale, Packed by_value, int* out) {
  __shared__ int staged[100];
  int local[120];
  for (int i = 0; i < tag; ++i) local[i] = out[i];
  staged[threadIdx.x] = local[tag] * scale;
  __syncthreads();
  *out = staged[by_value.tag];
}

extern "C" __global__ void calls(const Shape* shape, int n, float* out) {
  assert(n > 0);
  printf("%d %f\n", chosen(n), shape->area() * managed * weights[n]);
  *out = *packed.pointer + *static_cast<float*>(malloc(n));
}

extern "C" __global__ void hardware(cudaTextureObject_t texture, cudaSurfaceObject_t surface, const half* in,
                                    float* out) {
  using namespace nvcuda;
  extern __shared__ float4 tile[];
  __pipeline_memcpy_async(tile, out, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, tex2D<float>(texture, tile->x, tile->y));
  wmma::load_matrix_sync(a, in, 16);
  wmma::load_matrix_sync(b, in + 256, 16);
  wmma::mma_sync(sum, a, b, sum);
  wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
  cooperative_groups::this_grid().sync();
  surf2Dwrite(__shfl_down_sync(~0U, atomicAdd(out, 1), 1), surface, 0, 0);
}
