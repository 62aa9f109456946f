// One compile unit of the program that large_program.py links from many copies of it. In each copy, `stage` and
// `next_stage` get other names, so that the copies form a chain.

#include <cuda_runtime.h>

#include <deque>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" void next_stage(int hops, int mistake);
void launch_fill(double* values, int count);

// Each copy keeps its own code and symbols for these types, as the units of a real program do.
namespace {

template <int kKind>
struct Record {
  std::string name;
  double weight = kKind;
};

template <int kKind>
struct Model {
  std::map<int, Record<kKind>> by_number;
  std::unordered_map<std::string, Record<kKind>> by_name;
  std::deque<Record<kKind>> waiting;
  std::list<Record<kKind>> done;
  std::vector<Record<kKind>> all;
};

template <int... kKinds>
std::size_t make_models(std::integer_sequence<int, kKinds...> /*kinds*/) {
  return (Model<kKinds>().all.size() + ...);
}

void make_mistake(int mistake) {
  constexpr int kCount = 1000;
  double* values = nullptr;
  if (mistake == 0) {
    cudaMalloc(&values, kCount);  // expect: count-not-bytes
    launch_fill(values, kCount);
    cudaDeviceSynchronize();
  } else if (mistake == 1) {
    cudaMalloc(&values, kCount * sizeof(double));
    cudaMemset(values, 1000, kCount * sizeof(double));  // expect: memset-as-int
  } else if (mistake == 2) {
    cudaMalloc(&values, kCount * sizeof(double));
    cudaFree(values + 1);  // expect: bad-free
  } else {
    cudaMalloc(&values, kCount * sizeof(double));  // expect: leak
    return;
  }
  cudaFree(values);
}

}  // namespace

extern "C" void stage(int hops, int mistake) {
  if (make_models(std::make_integer_sequence<int, 16>()) != 0) return;
  if (hops > 0) return next_stage(hops - 1, mistake);
  make_mistake(mistake);
}
