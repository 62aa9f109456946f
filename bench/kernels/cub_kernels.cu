// CUB's sort, scan and reduce, which Thrust runs too.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "harness.h"

template <typename Algorithm>
static void measure_cub(const char* name, const Buffer<unsigned>& output, Algorithm algorithm) {
  size_t bytes = 0;
  require(algorithm(nullptr, bytes));
  const Buffer<char> scratch(bytes);
  measure(name, output, [&] { require(algorithm(scratch.get(), bytes)); });
}

int main() {
  constexpr int n = 1 << 24;
  const Buffer<unsigned> in(n, scramble), out(n);
  measure_cub("cub_sort", out, [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, in.get(), out.get(), n);
  });
  measure_cub("cub_scan", out, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, in.get(), out.get(), n);
  });
  measure_cub("cub_reduce", out, [&](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, in.get(), out.get(), n);
  });
}
