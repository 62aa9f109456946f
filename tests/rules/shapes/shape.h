#pragma once

// One program holds many short scenarios, so that a single compilation covers them all. Run with a scenario's name it
// runs that one; with none it lists each with what it expects.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Shape {
  const char *name, *expected;
  void (*run)();
};

inline std::vector<Shape>& shapes() {
  static std::vector<Shape> all;
  return all;
}

// `expected` has the rules of all findings but leaks, in order. A leading "-g " says that it takes debug information.
#define SHAPE(name, expected)                                                           \
  __attribute__((noinline)) static void name();                                         \
  static const bool name##_added = (shapes().push_back({#name, expected, name}), true); \
  static void name()

template <typename T>
T* on_device(size_t bytes) {
  T* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return memory;
}

// Keeps the compiler from dropping a value, or from knowing it.
template <typename T>
T opaque(T value) {
  volatile T kept = value;
  return kept;
}

int main(int argc, char** argv) {
  for (const Shape& shape : shapes()) {
    if (argc == 1) printf("%s %s\n", shape.name, shape.expected);
    if (argc > 1 && strcmp(argv[1], shape.name) == 0) shape.run();
  }
  if (argc > 1) cudaDeviceSynchronize();
}
