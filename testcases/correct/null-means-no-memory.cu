// Allocations fail with their status dropped, which is correct because each owner tests its pointer before using it.
#include <cstdio>

constexpr size_t kTooMuch = size_t{1} << 44;

class Scratch {
 public:
  explicit Scratch(size_t count) { cudaMalloc(&data_, count * sizeof(float)); }
  ~Scratch() { cudaFree(data_); }
  bool available() const { return data_ != nullptr; }

 private:
  float* data_ = nullptr;
};

static int* d_cache;
static void try_cache() { cudaMalloc(&d_cache, kTooMuch); }
static bool has_cache() { return d_cache != nullptr; }

static size_t largest_block(char** block) {
  size_t bytes = kTooMuch;
  for (*block = nullptr; *block == nullptr; bytes >>= 12) cudaMalloc(block, bytes >> 4);
  return bytes;
}

int main() {
  int fallbacks = 0;
  const Scratch on_stack(kTooMuch);
  fallbacks += !on_stack.available();
  const Scratch* on_heap = new Scratch(kTooMuch);
  fallbacks += !on_heap->available();
  delete on_heap;
  try_cache();
  fallbacks += !has_cache();
  char* block;
  fallbacks += largest_block(&block) < kTooMuch;
  cudaFree(block);
  puts(fallbacks == 4 ? "ok" : "wrong");
  return fallbacks != 4;
}
