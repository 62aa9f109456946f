// The workloads of scale.py. Each ends by printing its own peak memory and its parent's, in KiB.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

// From the generated sites.cu: makes a mistake on each of `count` lines.
void distinct_mistakes(int* ints, int count);

namespace {

__global__ void empty() {}

long peak_memory(int process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  long peak = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> peak;
  }
  return peak;
}

void hold_allocations(int count) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) {
    if (cudaMalloc(&block, 64) != cudaSuccess) std::exit(1);
  }
  for (void* block : blocks) cudaFree(block);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string workload = argv[1];
  const int count = std::atoi(argv[2]);
  int* ints = nullptr;
  if (cudaMalloc(&ints, 64 * sizeof(int)) != cudaSuccess) return 1;
  if (workload == "launches") {
    for (int i = 0; i < count; ++i) empty<<<1, 1>>>();
  } else if (workload == "allocations") {
    hold_allocations(count);
  } else if (workload == "repeats") {
    for (int i = 0; i < count; ++i) cudaMemset(ints, 100000, 64 * sizeof(int));
  } else {
    distinct_mistakes(ints, count);
  }
  if (cudaDeviceSynchronize() != cudaSuccess || cudaFree(ints) != cudaSuccess) return 1;
  // So that cuvet has read all but the last ring's worth of events.
  usleep(100000);
  std::printf("%ld %ld\n", peak_memory(getpid()), peak_memory(getppid()));
}
