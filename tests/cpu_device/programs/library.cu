// A library that uses CUDA in a constructor, before main or inside dlopen, and again in a destructor.

#include "expect.h"

namespace {

__global__ void add_one(int* value) { ++*value; }

struct Counter {
  Counter() { add_one<<<1, 1>>>(value); }
  ~Counter() {
    add_one<<<1, 1>>>(value);
    std::printf("left at %d\n", read(value));
    OK(cudaFree(value));
  }
  int* value = zeroed<int>();
} counter;

}  // namespace

extern "C" int count() {
  add_one<<<1, 1>>>(counter.value);
  return read(counter.value);
}
