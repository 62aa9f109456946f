// Kernels whose results the executor's tests know. Each is run optimised and with -G.
#include <alloca.h>
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>

namespace cg = cooperative_groups;

#define KERNEL extern "C" __global__ void

__device__ unsigned global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL positions(unsigned* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] += index + 1;
}

KERNEL collatz(unsigned* steps, unsigned* masks) {
  unsigned count = 0;
  for (unsigned long long n = global_index() + 1; n != 1; ++count) {
    if (n % 2 == 0) {
      n /= 2;
      continue;
    }
    if (count > 100) break;
    n = 3 * n + 1;
  }
  steps[global_index()] = count;
  masks[global_index()] = __activemask();
}

KERNEL block_sums(unsigned* sums) {
  __shared__ unsigned offset;
  extern __shared__ unsigned partial[];
  if (threadIdx.x == 0) offset = blockIdx.x;
  __syncthreads();
  partial[threadIdx.x] = threadIdx.x + offset;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x >= half) return;
    partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  sums[blockIdx.x] = partial[0];
}

KERNEL tile_sums(unsigned* sums) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  unsigned sum = threadIdx.x;
  // The tiles of a warp take different numbers of turns.
  for (unsigned turn = 0; turn < tile.meta_group_rank() % 3; ++turn) sum = tile.shfl(sum, (tile.thread_rank() + 1) % 8);
  for (unsigned step = 4; step > 0; step /= 2) sum += tile.shfl_xor(sum, step);
  cg::tiled_partition<64>(cg::this_thread_block()).sync();
  sums[threadIdx.x] = sum;
}

KERNEL locked_count(unsigned* lock, volatile unsigned* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// Each thread waits for the one after it, in whichever warp or block that is.
KERNEL countdown(volatile unsigned* turn) {
  const unsigned mine = gridDim.x * blockDim.x - 1 - global_index();
  while (*turn != mine) {
  }
  *turn = mine + 1;
}

KERNEL rotate_with_grid_sync(unsigned* values, unsigned rounds) {
  const cg::grid_group grid = cg::this_grid();
  for (unsigned round = 0; round < rounds; ++round) {
    const unsigned next = values[(global_index() + blockDim.x) % grid.size()];
    grid.sync();
    values[global_index()] = next;
    grid.sync();
  }
}

KERNEL answer(volatile unsigned* mailbox) {
  mailbox[0] = 1;
  while (mailbox[1] == 0) __nanosleep(100);
  mailbox[2] = mailbox[1] + 1;
}

struct Triple {
  char small;
  double large;
  unsigned digits[3];
};

__device__ __noinline__ Triple triangle(Triple state) {
  if (state.small == 0) return state;
  --state.small;
  state.digits[state.small % 3] += 1;
  Triple inner = triangle(state);
  inner.large += state.digits[0] + state.digits[1] + state.digits[2];
  return inner;
}

KERNEL recursion(unsigned* out) { out[threadIdx.x] = triangle({static_cast<char>(threadIdx.x % 20)}).large; }

__device__ __noinline__ unsigned descend(unsigned depth) {
  return depth == 0 ? 0 : descend(depth - 1) * depth + clock();
}

KERNEL deep_recursion(unsigned* out, unsigned depth) { *out = descend(depth); }

__device__ unsigned twice(unsigned x) { return 2 * x; }
__device__ unsigned square(unsigned x) { return x * x; }
__device__ unsigned through_shared(unsigned x) {
  __shared__ volatile unsigned cells[64];
  cells[x] = x + 7;
  return cells[x];
}
__device__ unsigned (*functions[])(unsigned) = {twice, square, through_shared};

KERNEL function_pointers(unsigned* out) { out[threadIdx.x] = functions[threadIdx.x % 3](threadIdx.x); }

KERNEL call_address(void (*function)()) { function(); }

__device__ __noinline__ unsigned sum_of(const unsigned* values, unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; ++i) sum += values[i];
  return sum;
}

__constant__ unsigned primes[] = {2, 3, 5, 7};

// One call reads constant, shared, local, stack-allocated and heap memory, by lane.
KERNEL every_space(unsigned* out) {
  __shared__ unsigned shared[32][4];
  unsigned local[4];
  auto* stacked = static_cast<unsigned*>(alloca(16 + threadIdx.x));
  auto* heap = static_cast<unsigned*>(malloc(16));
  unsigned* spaces[] = {shared[threadIdx.x], local, stacked, heap, const_cast<unsigned*>(primes)};
  for (unsigned space = 0; space < 4; ++space) {
    for (unsigned i = 0; i < 4; ++i) spaces[space][i] = threadIdx.x + space;
  }
  out[threadIdx.x] = sum_of(spaces[threadIdx.x % 5], 4);
  free(heap);
}

KERNEL write_at(char* base, long long offset) {
  if (blockIdx.x == 2 && threadIdx.x == 37) *reinterpret_cast<int*>(base + offset) = 1;  // the faulting line
}

KERNEL read_private(unsigned* out, int shared_index, int local_index) {
  __shared__ volatile unsigned shared[8];
  volatile unsigned local[8];
  shared[*out] = local[*out] = 1;
  *out = shared[shared_index] + local[local_index];
}

KERNEL report(unsigned limit) {
  if (threadIdx.x % 2 == 0) printf("%u %s %.1f;", threadIdx.x, "is", threadIdx.x / 2.0);
  assert(threadIdx.x < limit);
}
