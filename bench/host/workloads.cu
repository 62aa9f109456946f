// The host-side workloads of compare.py. For each line of input, one runs a round and prints its seconds.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

void time_rounds(const std::function<void()>& round) {
  while (std::getchar() != EOF) {
    const auto start = std::chrono::steady_clock::now();
    round();
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    std::fflush(stdout);
  }
}

void on_threads(int count, const std::function<void()>& work) {
  if (count == 1) return work();
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
}

__global__ void empty() {}
__global__ void increment(int* value) { ++*value; }

void launches(int count, int threads) {
  time_rounds([=] {
    on_threads(threads, [=] {
      cudaStream_t stream;
      check(cudaStreamCreate(&stream));
      for (int i = 0; i < count / threads; ++i) empty<<<1, 1, 0, stream>>>();
      check(cudaGetLastError());
      check(cudaStreamSynchronize(stream));
      check(cudaStreamDestroy(stream));
    });
  });
}

void copies(int count, size_t bytes, bool pinned) {
  char *host = nullptr, *device = nullptr;
  if (pinned) {
    check(cudaMallocHost(&host, bytes));
  } else {
    host = static_cast<char*>(std::malloc(bytes));
  }
  std::memset(host, 1, bytes);
  check(cudaMalloc(&device, bytes));
  time_rounds([=] {
    for (int i = 0; i < count; i += 2) {
      check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
      check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
    }
  });
  check(cudaFree(device));
  pinned ? check(cudaFreeHost(host)) : std::free(host);
}

void device_allocations(int count) {
  // It keeps the driver from mapping and unmapping a page for each allocation.
  void* held = nullptr;
  check(cudaMalloc(&held, 256));
  time_rounds([=] {
    for (int i = 0; i < count; ++i) {
      void* block = nullptr;
      check(cudaMalloc(&block, 256 + i % 16 * 256));
      check(cudaFree(block));
    }
  });
  check(cudaFree(held));
}

void graph_replays(int count) {
  int* value = nullptr;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaMalloc(&value, sizeof(int)));
  check(cudaMemset(value, 0, sizeof(int)));
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 20; ++i) increment<<<1, 1, 0, stream>>>(value);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  time_rounds([=] {
    for (int i = 0; i < count; ++i) check(cudaGraphLaunch(replay, stream));
    check(cudaStreamSynchronize(stream));
  });
  check(cudaFree(value));
}

// Builds and drops a tree of strings and vectors: three allocations for each entry.
void host_allocations(int count, int threads) {
  check(cudaFree(nullptr));
  time_rounds([=] {
    on_threads(threads, [=] {
      std::map<std::string, std::vector<int>> table;
      for (int i = 0; i < count; ++i) {
        table["a key too long to be stored inline " + std::to_string(i % 1000)].assign(1 + i % 300, i);
        if (i % 1000 == 999) table.clear();
      }
    });
  });
}

void start_up() {
  int* value = nullptr;
  check(cudaMalloc(&value, sizeof(int)));
  check(cudaMemset(value, 0, sizeof(int)));
  increment<<<1, 1>>>(value);
  check(cudaDeviceSynchronize());
  check(cudaFree(value));
}

}  // namespace

int main(int argc, char** argv) {
  constexpr size_t kGiB = size_t{1} << 30;
  const std::map<std::string, std::function<void(int)>> workloads = {
      {"launch", [](int count) { launches(count, 1); }},
      {"launch-traced", [](int count) { launches(count, 1); }},
      {"launch-8", [](int count) { launches(count, 8); }},
      {"copy-64", [](int count) { copies(count, 64, false); }},
      {"copy-pageable", [](int count) { copies(count, kGiB, false); }},
      {"copy-pinned", [](int count) { copies(count, kGiB, true); }},
      {"device-malloc", device_allocations},
      {"graph", graph_replays},
      {"host-malloc", [](int count) { host_allocations(count, 1); }},
      {"host-malloc-8", [](int count) { host_allocations(count, 8); }},
      {"start-up", [](int) { start_up(); }},
  };
  if (argc != 3 || workloads.count(argv[1]) == 0) {
    std::fprintf(stderr, "usage: %s WORKLOAD COUNT\n", argv[0]);
    return 2;
  }
  workloads.at(argv[1])(std::atoi(argv[2]));
}
