// Host code in many shapes. The suite calls one SHAPE at a time and asks about the last CUDA call that it made.
#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

extern "C" {
int cudaMalloc(void** out, size_t bytes);
int cudaMemset(void* to, int value, size_t bytes);
// The compiler cannot see that these do nothing.
void keep(const void* pointer);
void report(int status);
}

#define SHAPE(name)          \
  static void name##_body(); \
  extern "C" void name() {   \
    name##_body();           \
    keep(nullptr);           \
  }                          \
  [[gnu::noinline]] static void name##_body()
#define OUT_OF_LINE [[gnu::noinline]] static

static volatile int three = 3;
static void* somewhere;

// ---- Places

namespace geometry {
template <typename T>
struct Grid {
  T* cells;
  [[gnu::always_inline]] void clear(size_t count) {
    cudaMemset(cells, 0, count * sizeof(T));  // in method
    keep(this);
  }
};
}  // namespace geometry

SHAPE(inlined_method) {
  geometry::Grid<float> grid{nullptr};
  grid.clear(three);  // calls method
  keep(&grid);
}

SHAPE(in_lambda) {
  std::vector<int> sizes(three);
  auto clear = [](int size) { report(cudaMemset(somewhere, 0, size)); };  // in lambda
  for (int size : sizes) clear(size);
}

OUT_OF_LINE void clear_last(void* to, size_t bytes) {
  keep(to);
  cudaMemset(to, 0, bytes);  // tail call
}
OUT_OF_LINE void clear_twice_as_much(void* to, size_t bytes) { clear_last(to, 2 * bytes); }  // outer tail call
SHAPE(tail_calls) {
  clear_twice_as_much(somewhere, three);  // makes tail calls
  keep(nullptr);
}

// ---- Results

OUT_OF_LINE int passes_on(size_t bytes) { return cudaMemset(somewhere, 0, bytes); }
OUT_OF_LINE int passes_on_later(size_t bytes) {
  int status = cudaMemset(somewhere, 0, bytes);
  keep(nullptr);
  return status;
}
OUT_OF_LINE void insist(const char* what, int status) {
  if (status != 0) keep(what), std::exit(1);
}
OUT_OF_LINE int checks_in_debug_builds(int status) { return status; }
OUT_OF_LINE void leaves_registers_alone() { three = 3; }
OUT_OF_LINE void calls_two_things() { keep(nullptr), keep(&somewhere), three = 3; }
struct Outcome {
  void* pointer;
  int status;
};
OUT_OF_LINE void examine(const Outcome& outcome) { report(outcome.status); }
OUT_OF_LINE Outcome outcome_of_clearing() { return {somewhere, cudaMemset(somewhere, 0, 1)}; }
int last_status;
static int read_later, write_only;
extern "C" int status_read_later() { return read_later; }

SHAPE(dropped) { cudaMemset(somewhere, 0, 1); }
SHAPE(dropped_in_loop) {
  for (int i = 0; i < three; ++i) cudaMemset(somewhere, 0, i);
}
SHAPE(dropped_before_helper) {
  cudaMemset(somewhere, 0, 1);
  calls_two_things();
  keep(nullptr);
}
SHAPE(dropped_by_caller) { passes_on(three), keep(nullptr); }
SHAPE(dropped_by_caller_later) { passes_on_later(three), keep(nullptr); }
SHAPE(dropped_by_helper) { checks_in_debug_builds(cudaMemset(somewhere, 0, 1)); }
SHAPE(stored_and_never_read) {
  void* pointer;
  [[maybe_unused]] int status = cudaMalloc(&pointer, 1);
  keep(pointer);
}
SHAPE(overwritten_first) {
  int status = cudaMemset(somewhere, 0, 1);
  status = three;
  report(status);
}

SHAPE(tested) {
  if (cudaMemset(somewhere, 0, 1) != 0) std::abort();
}
SHAPE(given_to_library) { report(cudaMemset(somewhere, 0, 1)); }
SHAPE(given_to_helper) { insist("clearing", cudaMemset(somewhere, 0, 1)); }
SHAPE(given_through_helper) { report(checks_in_debug_builds(cudaMemset(somewhere, 0, 1))); }
SHAPE(tested_by_caller) { insist("clearing", passes_on(three)); }
SHAPE(tested_by_caller_later) { insist("clearing", passes_on_later(three)); }
SHAPE(tested_after_loop) {
  int status = 0;
  for (int i = 0; i < three; ++i) status |= cudaMemset(somewhere, 0, i);
  report(status);
}
SHAPE(tested_on_one_path) {
  int status = cudaMemset(somewhere, 0, 1);
  keep(nullptr);
  if (three == 4) report(status);
}
SHAPE(tested_after_leaf_call) {
  int status = cudaMemset(somewhere, 0, 1);
  leaves_registers_alone();
  if (status != 0) std::abort();
}
SHAPE(returned_in_struct) { report(outcome_of_clearing().status); }

SHAPE(stored_in_global) { last_status = cudaMemset(somewhere, 0, 1); }
SHAPE(stored_in_static) { read_later = cudaMemset(somewhere, 0, 1); }
SHAPE(stored_in_unread_static) { write_only = cudaMemset(somewhere, 0, 1); }
SHAPE(stored_in_struct) {
  Outcome outcome{somewhere, 0};
  outcome.status = cudaMemset(somewhere, 0, 1);
  examine(outcome);
}
SHAPE(stored_in_array) {
  int steps[4] = {};
  steps[2] = cudaMemset(somewhere, 0, 1);
  for (int i = 0; i < three; ++i) report(steps[i]);
}
SHAPE(stored_for_lambda) {
  int status = 0;
  auto finish = [&] { report(status); };
  keep(&finish);
  status = cudaMemset(somewhere, 0, 1);
  finish();
}

// ---- Null tests

OUT_OF_LINE void* allocate_or_null(size_t bytes) {
  void* pointer = nullptr;
  cudaMalloc(&pointer, bytes);
  return pointer;
}
OUT_OF_LINE void allocate_into(void** out, size_t bytes) { cudaMalloc(out, bytes), keep(nullptr); }
OUT_OF_LINE void insist_on(const void* pointer) {
  if (pointer == nullptr) std::abort();
}
template <typename T>
struct Buffer {
  size_t count;
  T* data = nullptr;
  [[gnu::noinline]] explicit Buffer(size_t elements) : count(elements) { cudaMalloc((void**)&data, count * sizeof(T)); }
  [[gnu::noinline]] bool valid() const { return data != nullptr; }
  [[gnu::noinline]] void clear() {
    cudaMemset(data, 0, count * sizeof(T));
    keep(this);
  }
};
static float* d_global;

SHAPE(null_tested_at_once) {
  void* pointer = nullptr;
  cudaMalloc(&pointer, 1);
  if (!pointer) std::abort();
}
SHAPE(null_tested_by_caller) {
  if (!allocate_or_null(three)) std::abort();
}
SHAPE(null_tested_by_owner) {
  void* pointer = nullptr;
  allocate_into(&pointer, three);
  if (!pointer) std::abort();
}
SHAPE(null_tested_by_helper) { insist_on(allocate_or_null(three)); }
SHAPE(null_tested_by_method) {
  Buffer<int> buffer(three);
  if (!buffer.valid()) std::abort();
}
SHAPE(null_tested_in_array) {
  void* pointers[3] = {};
  for (int i = 0, count = three; i < count; ++i) {
    cudaMalloc(&pointers[i], 1);
    if (!pointers[i]) std::abort();
  }
}
SHAPE(null_tested_in_global) {
  cudaMalloc((void**)&d_global, 1);
  insist_on(d_global);
}
SHAPE(null_never_tested) {
  void* pointer = nullptr;
  cudaMalloc(&pointer, 1);
  if (three == 4) cudaMemset(pointer, 0, 1);
}
SHAPE(another_pointer_tested) {
  void *first = nullptr, *second = nullptr;
  cudaMalloc(&first, 1);
  cudaMalloc(&second, 1);
  if (!first) std::abort();
}

// ---- Variables

typedef struct {
  int rows;
  double* weights;
  short tags[2][3];
} Table;
Table global_tables[4];

OUT_OF_LINE void clear_bytes(void* bytes) {
  cudaMemset(bytes, 0, 1);
  keep(bytes);
}
template <typename T>
OUT_OF_LINE T* allocate(size_t count) {
  void* pointer;
  cudaMalloc(&pointer, count * sizeof(T));
  return static_cast<T*>(pointer);
}

SHAPE(local_through_wrapper) {
  unsigned long* d_counts;  // declares d_counts
  allocate_into((void**)&d_counts, three);
  keep(d_counts);
}
SHAPE(field_of_local) {
  Table table;
  cudaMalloc((void**)&table.weights, 8);
  keep(&table);
}
SHAPE(field_of_global) { cudaMalloc((void**)&global_tables[2].weights, 8), keep(nullptr); }
SHAPE(field_behind_pointer) {
  Table* d_tables;
  cudaMalloc((void**)&d_tables, 4 * sizeof(Table));
  cudaMemset(&d_tables[2].tags[1][2], 0, 2);
  keep(&d_tables);
}
SHAPE(field_behind_global_pointer) {
  static Table* d_table;
  cudaMalloc((void**)&d_table, sizeof(Table));
  cudaMemset(&d_table->rows, 0, 4);
  keep(&d_table);
}
SHAPE(slot_shared_with_later_array) {
  {
    char small[16];
    cudaMemset(small, 0, sizeof small);
  }
  char large[512];
  keep(large);
}
SHAPE(slot_shared_with_earlier_array) {
  {
    char small[16];
    keep(small);
  }
  {
    char large[512];
    cudaMemset(large, 0, sizeof large);
  }
}

SHAPE(slot_lent_to_temporary) {
  char late[16];
  cudaMemset(std::array<char, 512>().data(), 0, 512);
  keep(late);
}

SHAPE(typed_pointer_outside_wrapper) {
  short* d_levels;
  cudaMalloc((void**)&d_levels, 8);
  clear_bytes(d_levels);
  keep(&d_levels);
}
SHAPE(pointer_with_alias) {
  char* arena;
  cudaMalloc((void**)&arena, 8);
  int* d_flags = (int*)arena;
  keep(&d_flags);
  cudaMemset(d_flags, 0, 8);
  keep(&arena);
}
SHAPE(pointer_in_member) {
  Buffer<double> buffer(three);
  buffer.clear();
}
SHAPE(pointer_in_member_on_heap) {
  auto buffer = std::make_unique<Buffer<double>>(3);
  buffer->clear();
}
SHAPE(pointer_in_global) {
  cudaMalloc((void**)&d_global, 8);
  cudaMemset(d_global, 0, 8);
  keep(nullptr);
}
SHAPE(pointer_in_vector) {
  std::vector<float> heights(three);
  keep(&heights);
  cudaMemset(heights.data(), 0, 4);
}
SHAPE(pointer_in_unique_ptr) {
  auto ranks = std::make_unique<long[]>(three);
  keep(&ranks);
  cudaMemset(ranks.get(), 0, 4);
}
SHAPE(pointer_in_std_array) {
  std::array<int*, 2> d_halves{};
  cudaMalloc((void**)&d_halves[1], 8);
  cudaMemset(d_halves[1], 0, 8);
  keep(&d_halves);
}
SHAPE(pointer_in_capture) {
  float* d_sums;
  cudaMalloc((void**)&d_sums, 8);
  auto clear = [d_copy = d_sums]() __attribute__((noinline)) {
    cudaMemset(d_copy, 0, 8);
    keep(&d_copy);
  };
  keep(&clear);
  clear();
}

// ---- Types and texts

template <typename T>
struct PinnedAllocator {
  using value_type = T;
  T* allocate(size_t count) {
    void* pointer;
    cudaMalloc(&pointer, count * sizeof(T));
    return static_cast<T*>(pointer);
  }
};

SHAPE(allocator_of_builtin) { keep(PinnedAllocator<unsigned long>().allocate(three)); }
SHAPE(allocator_of_struct) {
  keep(PinnedAllocator<geometry::Grid<unsigned short>>().allocate(three)), keep(new geometry::Grid<unsigned short>());
}
SHAPE(allocating_template) { keep(allocate<double>(three)); }

SHAPE(size_in_variable) {
  size_t count = three, bytes = count * sizeof(float), doubled = bytes;  // declares bytes
  doubled *= 2;
  report(cudaMemset(somewhere,  // the (first) argument, of three
                    0, bytes + doubled));
}
