// A helper that waits for its stream is reused inside a graph capture, which fails the wait and spoils the capture.
#include <cstdio>

__global__ void bump(int* counter) { ++*counter; }

static void step(int* d_counter, cudaStream_t stream) {
  bump<<<1, 1, 0, stream>>>(d_counter);
#ifdef FIXED
  cudaStreamCaptureStatus capture;
  cudaStreamIsCapturing(stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return;
#endif
  cudaStreamSynchronize(stream);  // expect: unchecked-error
}

int main() {
  int *d_counter, counter = 0;
  cudaStream_t stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cudaMalloc(&d_counter, sizeof(int));
  cudaMemset(d_counter, 0, sizeof(int));
  cudaStreamCreate(&stream);
  step(d_counter, stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  step(d_counter, stream);
  cudaStreamEndCapture(stream, &graph);
  if (graph != nullptr) {
    cudaGraphInstantiate(&replay, graph);
    cudaGraphLaunch(replay, stream);
    cudaStreamSynchronize(stream);
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }
  cudaMemcpy(&counter, d_counter, sizeof counter, cudaMemcpyDeviceToHost);
  cudaStreamDestroy(stream);
  cudaFree(d_counter);
  puts(counter == 2 ? "ok" : "wrong");
  return counter != 2;
}
