// Copies fill stack memory whose slots are shared between scopes or have no declared extent; none of them overruns.
#include <alloca.h>
#include <cstdio>

static int* d_numbers;
static long sum;

__global__ void number(int* out) { out[threadIdx.x] = threadIdx.x; }

__attribute__((noinline)) static void fetch(void* to, int count) {
  cudaMemcpy(to, d_numbers, count * sizeof(int), cudaMemcpyDeviceToHost);
  sum += static_cast<int*>(to)[count - 1];
}

struct Block {
  int values[64];
  Block* fetched() {
    fetch(values, 64);
    return this;
  }
};

__attribute__((noinline)) static Block returned_in_place() {
  Block block;
  fetch(block.values, 64);
  return block;
}

static inline void inlined_scratch() {
  int scratch[128];
  fetch(scratch, 128);
}

__attribute__((noinline)) static void declared_early_and_used_late() {
  int late[2];
  {
    int early[200];
    fetch(early, 200);
  }
  sum += Block().fetched()->values[0];
  inlined_scratch();
  sum += returned_in_place().values[0];
  fetch(late, 2);
}

__attribute__((noinline)) static void one_per_branch(int which) {
  if (which == 0) {
    int few[4];
    fetch(few, 4);
  } else {
    int many[100];
    fetch(many, 100);
  }
}

__attribute__((noinline)) static void sized_at_run_time(int count) {
  int variable[count];
  fetch(variable, count);
  fetch(alloca(2 * count * sizeof(int)), 2 * count);
}

__attribute__((noinline)) static void past_the_first_member() {
  struct {
    int header;
    int body[31];
  } packet;
  fetch(&packet.header, 32);
  union {
    int word;
    int words[16];
  } either;
  fetch(&either.word, 16);
  alignas(256) int grid[4][8];
  fetch(grid[0], 32);
}

int main(int count, char**) {
  cudaMalloc(&d_numbers, 256 * sizeof(int));
  number<<<1, 256>>>(d_numbers);
  declared_early_and_used_late();
  for (int which = 0; which <= count; which++) one_per_branch(which);
  sized_at_run_time(10 * count);
  past_the_first_member();
  cudaFree(d_numbers);
  puts(sum == 660 ? "ok" : "wrong");
  return sum != 660;
}
