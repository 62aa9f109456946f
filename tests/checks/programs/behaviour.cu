// What a correct program could notice of the kernel checks. It prints `ok` natively, and has to under cuvet.
#include <numeric>
#include <vector>

#include "../../cpu_device/programs/expect.h"

__device__ int total;
__constant__ int step;
__global__ void add_step() { atomicAdd(&total, step); }
__global__ void read_total(int* out) { *out = total; }
__global__ void add_one(int* values) { values[threadIdx.x] += 1; }

// Keeps more values alive than the 64 registers that 1024 threads leave it.
__global__ void __maxnreg__(64) crowded(const int* in, int* out, int rounds) {
  int kept[56];
  for (int i = 0; i < 56; ++i) kept[i] = in[threadIdx.x + i] + i;
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 56; ++i) kept[i] = kept[i] * (in[round + i] + 1) + kept[(i + 1) % 56] * in[threadIdx.x];
  }
  int sum = 0;
  for (const int value : kept) sum += value;
  out[threadIdx.x] = sum;
}

// Its frames fit the default stack with little to spare.
__device__ __noinline__ int depth_sum(const int* values, int depth) {
  return depth == 0 ? 0 : depth_sum(values, depth - 1) * values[depth] + values[depth + 1] + 1;
}
__global__ void recurse(int* values, int depth) { values[0] = depth_sum(values, depth); }

static void launch_at_the_limits() {
  int *in = zeroed<int>(2048), *out = zeroed<int>(1024);
  crowded<<<2, 1024>>>(in, out, 3);
  OK(cudaGetLastError());
  EXPECT_EQ(read(out + 1023), 55 * 56 / 2);
  recurse<<<1, 1>>>(in, 30);
  EXPECT_EQ(read(in), 1);
  size_t stack = 0;
  OK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
  EXPECT_EQ(stack, 1024);
  for (int threads = 1; threads <= 1024; threads *= 4) add_one<<<1, threads>>>(in + 1);
  EXPECT_EQ(read(in + 1), 6);
  OK(cudaFree(in));
  OK(cudaFree(out));
}

static void share_variables() {
  const int three = 3;
  int* out = zeroed<int>();
  OK(cudaMemcpyToSymbol(step, &three, sizeof three));
  add_step<<<1, 10>>>();
  read_total<<<1, 1>>>(out);
  int seen = 0;
  OK(cudaMemcpyFromSymbol(&seen, total, sizeof seen));
  EXPECT_EQ(seen, 30);
  EXPECT_EQ(read(out), 30);
  OK(cudaFree(out));
}

static void forget_freed_memory() {
  int* block = zeroed<int>(25);
  OK(cudaFree(block));
  cudaPointerAttributes attributes{};
  OK(cudaPointerGetAttributes(&attributes, block));
  EXPECT_EQ(attributes.type, cudaMemoryTypeUnregistered);

  // Other processes may use the GPU too.
  constexpr size_t kBytes = 200 << 20;
  size_t before = 0, after = 0, all = 0;
  OK(cudaMemGetInfo(&before, &all));
  OK(cudaMalloc(&block, kBytes));
  OK(cudaFree(block));
  OK(cudaMemGetInfo(&after, &all));
  EXPECT(after + kBytes / 2 > before);
}

// It leaves a border, as a stencil does.
__global__ void write_inside(int* grid) { grid[(blockIdx.x + 1) * 64 + threadIdx.x + 1] = 1; }

// Natively this holds only for memory that is fresh, so it comes first.
static void fetch_unwritten_borders() {
  int* grid = nullptr;
  std::vector<int> whole(128 * 64), rows(128 * 64);
  OK(cudaMalloc(&grid, whole.size() * sizeof(int)));
  write_inside<<<126, 62>>>(grid);
  OK(cudaMemcpy(whole.data(), grid, whole.size() * sizeof(int), cudaMemcpyDeviceToHost));
  OK(cudaMemcpy2D(rows.data(), 256, grid, 256, 256, 128, cudaMemcpyDeviceToHost));
  EXPECT_EQ(std::accumulate(whole.begin(), whole.end(), 0LL), 126 * 62);
  EXPECT(rows == whole);
  OK(cudaFree(grid));
}

static void edit_a_graph() {
  int *first = zeroed<int>(), *second = zeroed<int>();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  int* scratch = nullptr;
  OK(cudaMalloc(&scratch, 100));
  add_one<<<1, 1, 0, stream>>>(first);
  OK(cudaFree(scratch));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&runnable, graph));
  OK(cudaGraphLaunch(runnable, stream));

  cudaGraphNode_t node;
  size_t count = 1;
  cudaKernelNodeParams parameters{};
  OK(cudaGraphGetNodes(graph, &node, &count));
  OK(cudaGraphKernelNodeGetParams(node, &parameters));
  EXPECT(parameters.func == reinterpret_cast<void*>(add_one));
  void* arguments[] = {&second};
  parameters.kernelParams = arguments;
  OK(cudaGraphExecKernelNodeSetParams(runnable, node, &parameters));
  OK(cudaGraphLaunch(runnable, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(read(first), 1);
  EXPECT_EQ(read(second), 1);
  OK(cudaGraphExecDestroy(runnable));
  OK(cudaGraphDestroy(graph));

  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  FAILS(cudaErrorStreamCaptureUnsupported, cudaMalloc(&scratch, 100));
  FAILS(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &graph));
  OK(cudaStreamDestroy(stream));
  OK(cudaFree(first));
  OK(cudaFree(second));
}

static cudaGraph_t adding_one_to(int* value) {
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  add_one<<<1, 1, 0, cudaStreamPerThread>>>(value);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  return graph;
}

static void replay_ten_times(cudaGraphExec_t runnable) {
  for (int i = 0; i < 10; ++i) {
    OK(cudaGraphLaunch(runnable, cudaStreamPerThread));
    OK(cudaFree(zeroed<int>()));
  }
}

// Replays change the kernels of an executable graph, and none of that may undo what the program does to it.
static void edit_replayed_graphs() {
  int *first = zeroed<int>(), *second = zeroed<int>();
  cudaGraph_t graph = adding_one_to(first), other = adding_one_to(second);
  cudaGraphExec_t edited, updated, orphan, pruned;
  for (cudaGraphExec_t* runnable : {&edited, &updated, &orphan}) OK(cudaGraphInstantiate(runnable, graph));
  replay_ten_times(edited);
  replay_ten_times(updated);

  cudaGraphNode_t node;
  size_t count = 1;
  void* arguments[] = {&second};
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(add_one), 1, 1, 0, arguments};
  cudaGraphExecUpdateResultInfo outcome;
  OK(cudaGraphGetNodes(graph, &node, &count));
  OK(cudaGraphExecKernelNodeSetParams(edited, node, &parameters));
  OK(cudaGraphExecUpdate(updated, other, &outcome));
  OK(cudaGraphKernelNodeSetParams(node, &parameters));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphInstantiate(&pruned, other));
  replay_ten_times(pruned);
  OK(cudaGraphGetNodes(other, &node, &count));
  OK(cudaGraphDestroyNode(node));
  OK(cudaGraphDestroy(other));
  for (cudaGraphExec_t runnable : {edited, updated, orphan, pruned}) {
    replay_ten_times(runnable);
    OK(cudaGraphExecDestroy(runnable));
  }
  EXPECT_EQ(read(first), 30);
  EXPECT_EQ(read(second), 40);
  OK(cudaFree(first));
  OK(cudaFree(second));
}

// Queries go unwatched once they have been made often, but the one that reads an error must be seen.
static void read_an_error_after_many_queries() {
  int device = 0;
  for (int i = 0; i < 3000; ++i) {
    OK(cudaGetDevice(&device));
    OK(cudaGetLastError());
  }
  cudaSetDevice(1000);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
}

int main() {
  read_an_error_after_many_queries();
  fetch_unwritten_borders();
  for (int round = 0; round < 2; ++round) {
    launch_at_the_limits();
    share_variables();
    forget_freed_memory();
    edit_a_graph();
    edit_replayed_graphs();
    OK(cudaDeviceReset());
  }
  return finish();
}
