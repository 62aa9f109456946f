#include "expect.h"

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

cudaStream_t stream, side;
cudaEvent_t event;
int* number;

// What `number` becomes, from 0.
int replay(cudaGraphExec_t executable, int times = 1) {
  OK(cudaMemsetAsync(number, 0, sizeof(int), stream));
  for (int i = 0; i < times; ++i) OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  return read(number);
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

template <typename Body>
cudaGraph_t capture(Body body, cudaError_t result = cudaSuccess) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  body();
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), result);
  EXPECT_EQ(cudaGetLastError(), result);
  return graph;
}

void hand_over(cudaStream_t from, cudaStream_t to) {
  OK(cudaEventRecord(event, from));
  OK(cudaStreamWaitEvent(to, event));
}

cudaGraph_t three_digits(int first) {
  return capture([&] {
    append<<<1, 1, 0, stream>>>(number, first);
    hand_over(stream, side);
    append<<<1, 1, 0, side>>>(number, first + 1);
    hand_over(side, stream);
    append<<<1, 1, 0, stream>>>(number, first + 2);
  });
}

void captured_work_runs_only_when_replayed() {
  const cudaGraph_t graph = three_digits(1);
  EXPECT_EQ(read(number), 0);
  size_t nodes = 0, edges = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
#if CUDART_VERSION >= 13000
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
#else
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, &edges));
#endif
  EXPECT(nodes == 3);
  EXPECT_EQ(edges, 3);
  const cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphDestroy(graph));
  EXPECT_EQ(replay(executable, 2), 123123);

  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphExecUpdate(executable, three_digits(4), &info));
  EXPECT_EQ(replay(executable), 456);
  const cudaGraph_t shorter = capture([] { append<<<1, 1, 0, stream>>>(number, 1); });
  FAILS(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, shorter, &info));
  EXPECT_EQ(info.result, cudaGraphExecUpdateErrorTopologyChanged);
  OK(cudaGraphExecDestroy(executable));
}

void misuse_spoils_a_capture() {
  void* memory = nullptr;
  capture([&] { FAILS(cudaErrorStreamCaptureUnsupported, cudaMalloc(&memory, 4)); }, cudaErrorStreamCaptureInvalidated);
  capture([] { FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream)); },
          cudaErrorStreamCaptureInvalidated);
  capture([] { FAILS(cudaErrorStreamCaptureImplicit, cudaMemsetAsync(number, 0, 4, cudaStreamLegacy)); },
          cudaErrorStreamCaptureInvalidated);
  capture(
      [] {
        hand_over(stream, side);
        append<<<1, 1, 0, side>>>(number, 1);
      },
      cudaErrorStreamCaptureUnjoined);
  capture([] { FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(side)); },
          cudaErrorStreamCaptureInvalidated);
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
}

void a_graph_owns_its_allocations() {
  const cudaGraph_t graph = capture([] {
    int* scratch = nullptr;
    OK(cudaMallocAsync(&scratch, sizeof(int), stream));
    OK(cudaMemcpyAsync(scratch, number, sizeof(int), cudaMemcpyDeviceToDevice, stream));
    append<<<1, 1, 0, stream>>>(scratch, 7);
    OK(cudaMemcpyAsync(number, scratch, sizeof(int), cudaMemcpyDeviceToDevice, stream));
    OK(cudaFreeAsync(scratch, stream));
  });
  EXPECT_EQ(replay(instantiate(graph), 3), 777);
}

void explicit_graph() {
  cudaGraph_t graph;
  cudaGraphNode_t fill, kernel, child, copy, host;
  int digit = 9, result = 0;
  void* arguments[] = {&number, &digit};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(append), dim3(1), dim3(1), 0, arguments, nullptr};
  const cudaMemsetParams eight{number, 0, 8, sizeof(int), 1, 1};
  const cudaHostNodeParams negate{[](void* value) { *static_cast<int*>(value) *= -1; }, &result};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &eight));
#if CUDART_VERSION >= 13000
  OK(cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1));
#else
  OK(cudaGraphAddDependencies(graph, &fill, &kernel, 1));
#endif
  OK(cudaGraphAddChildGraphNode(&child, graph, &kernel, 1, three_digits(1)));
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, &child, 1, &result, number, sizeof(int), cudaMemcpyDeviceToHost));
  OK(cudaGraphAddHostNode(&host, graph, &copy, 1, &negate));
  const cudaGraphExec_t executable = instantiate(graph);
  digit = 5;
  EXPECT_EQ(replay(executable), 89123);
  EXPECT_EQ(result, -89123);
  OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  EXPECT_EQ(replay(executable), 85123);
  OK(cudaGraphNodeSetEnabled(executable, kernel, 0));
  EXPECT_EQ(replay(executable), 8123);

  cudaKernelNodeParams kept;
  cudaGraphNodeType type;
  OK(cudaGraphKernelNodeGetParams(kernel, &kept));
  EXPECT_EQ(*static_cast<int*>(kept.kernelParams[1]), 9);
  OK(cudaGraphNodeGetType(child, &type));
  EXPECT_EQ(type, cudaGraphNodeTypeGraph);
}

int main() {
  number = zeroed<int>();
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamCreate(&side));
  OK(cudaEventCreate(&event));
  for (auto test :
       {captured_work_runs_only_when_replayed, misuse_spoils_a_capture, a_graph_owns_its_allocations, explicit_graph}) {
    test();
  }
  return finish();
}
