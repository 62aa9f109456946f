#include <unistd.h>

#include <string>

#include "shape.h"

constexpr auto kUp = cudaMemcpyHostToDevice;
constexpr auto kDown = cudaMemcpyDeviceToHost;
constexpr int N = 64;
constexpr size_t kBytes = N * sizeof(float);

struct Series {
  int length;
  float* samples;
};
struct Bundle {
  Series* series;
};
struct Node {
  int value;
  Node* next;
};
struct Animal {
  int legs = 4;
  __host__ __device__ virtual int count() const { return legs; }
};

__device__ float table[N];
__device__ float* table_pointer;
__constant__ Series settings;
__constant__ float weights[N];
float host_table[N];

__global__ void fill(float* x) { x[threadIdx.x] = threadIdx.x; }
__global__ void fill_from_one(float* x) { x[threadIdx.x + 1] = threadIdx.x; }
__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
__global__ void add(float* sum, const float* a, const float* b) { sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }
__global__ void fill_series(Series* s) { s[blockIdx.x].samples[threadIdx.x] = 1; }
__global__ void fill_bundle(Bundle* b) { b->series->samples[threadIdx.x] = 1; }
__global__ void fill_settings() { settings.samples[threadIdx.x] = 1; }
__global__ void fill_table_pointer() { table_pointer[threadIdx.x] = 1; }
__global__ void fill_rows(double** rows) { rows[blockIdx.x][threadIdx.x] = 1; }
__global__ void walk(const Node* node, float* sum) {
  for (*sum = 0; node; node = node->next) *sum += node->value;
}
__global__ void count_legs(const Animal* animal, float* out) { *out = animal->count(); }
__global__ void shift(float* x) {
  __shared__ float staged[N];
  staged[threadIdx.x + 1] = threadIdx.x;
  __syncthreads();
  x[threadIdx.x] = staged[threadIdx.x];
}
template <typename Body>
__global__ void apply(Body body) {
  body(threadIdx.x);
}
struct Setter {
  float* x;
  __device__ void operator()(int i) const { x[i] = i; }
};
__global__ void __launch_bounds__(128) bounded(float* x) { x[0] = 1; }
__global__ void print_wrong(float* x, size_t bytes, int n) {
  printf("%d\n", x[0]);
  printf("%zu %d\n", bytes, n);
  printf("%s\n", n);
  printf("%d and %d\n", n);
}

__global__ void fill_table() { table[threadIdx.x] = threadIdx.x; }

__global__ void copy_weights(float* x) { x[threadIdx.x] = weights[threadIdx.x]; }
__host__ __device__ float halve(float x) { return x / 2; }
__global__ void call(float (*function)(float), float* x) { *x = function(*x); }
__global__ void number(Node* nodes) { nodes[threadIdx.x].value = threadIdx.x; }
__global__ void greet(const char* text) { printf("%s\n", text); }
__device__ int depth(int n) {
  volatile int kept[8];
  kept[n % 8] = n;
  return n < 0 ? 0 : depth(n + 1) + kept[0];
}
__global__ void recurse(float* x) { *x = depth(*x); }
__global__ void hash(const unsigned* keys, float* x) { x[threadIdx.x] = keys[threadIdx.x] % 7; }

// Keeps the result of each call, as wrappers do.
struct Uploader {
  float* x = on_device<float>(kBytes);
  cudaError_t status = cudaSuccess;

  __attribute__((noinline)) void reserve(size_t bytes) { status = cudaMallocHost(&spare, bytes); }
  __attribute__((noinline)) bool good() const { return status == cudaSuccess; }
  ~Uploader() { cudaFree(x); }
  void* spare = nullptr;
};

float* zeroed() {
  float* x = on_device<float>(kBytes);
  cudaMemset(x, 0, kBytes);
  return x;
}

float* managed() {
  float* x;
  cudaMallocManaged(&x, 2 * kBytes);
  return x;
}

template <typename T>
T* uploaded(const T* host, size_t count = 1) {
  T* copy = on_device<T>(count * sizeof(T));
  cudaMemcpy(copy, host, count * sizeof(T), kUp);
  return copy;
}

SHAPE(global_array_to_kernel, "host-pointer-in-kernel") { fill<<<1, N>>>(host_table); }
SHAPE(all_arguments_on_the_host, "host-pointer-in-kernel") {
  float a[N] = {}, b[N] = {}, sum[N];
  add<<<1, N>>>(sum, a, b);
}
SHAPE(functor_with_host_pointer, "host-pointer-in-kernel") { apply<<<1, N>>>(Setter{new float[N]}); }
SHAPE(host_table_of_device_rows, "host-pointer-in-kernel") {
  double* rows[2];
  for (double*& row : rows) cudaMalloc(&row, N * sizeof(double));
  fill_rows<<<2, N>>>(rows);
}
SHAPE(host_pointer_in_managed_struct, "host-pointer-in-kernel") {
  Series* s;
  cudaMallocManaged(&s, sizeof *s);
  s->samples = new float[N];
  fill_series<<<1, N>>>(s);
}

SHAPE(device_pointer_overwritten, "host-pointer-in-kernel") {
  float* x = zeroed();
  x = host_table;
  fill<<<1, N>>>(x);
  cudaMemcpy(new float[N], x, kBytes, kDown);
  cudaFree(x);
}
SHAPE(device_pointer_overwritten_and_the_kernel_is_done_first, "host-pointer-in-kernel") {
  fill<<<1, N>>>(host_table);
  usleep(100000);
  cudaMemcpy(new float[N], host_table, kBytes, kDown);
}
SHAPE(host_function_to_kernel, "host-pointer-in-kernel") { call<<<1, 1>>>(halve, zeroed()); }

SHAPE(string_literal_to_printf, "host-pointer-in-kernel") { greet<<<1, 1>>>("hello"); }

SHAPE(nested_twice, "shallow-copy") {
  Series series = {N, new float[N]};
  Bundle bundle = {uploaded(&series)};
  fill_bundle<<<1, N>>>(uploaded(&bundle));
}
SHAPE(into_a_constant, "shallow-copy") {
  Series series = {N, new float[N]};
  cudaMemcpyToSymbol(settings, &series, sizeof series);
  fill_settings<<<1, N>>>();
}
SHAPE(linked_list, "shallow-copy") {
  Node second = {2, nullptr}, first = {1, &second};
  walk<<<1, 1>>>(uploaded(&first), zeroed());
}
SHAPE(long_array_of_structs, "shallow-copy") {
  std::vector<Series> all(600);
  for (Series& s : all) s = {N, new float[N]};
  fill_series<<<1, N>>>(uploaded(all.data(), all.size()) + 500);
}
SHAPE(square_table_on_the_stack, "shallow-copy") {
  double* rows[32];
  for (double*& row : rows) row = new double[32];
  fill_rows<<<32, 32>>>(uploaded(rows, 32));
}
SHAPE(virtual_functions, "shallow-copy") {
  Animal animal;
  count_legs<<<1, 1>>>(uploaded(&animal), zeroed());
}
SHAPE(struct_copied_back_then_read, "shallow-copy") {
  Series series = {N, zeroed()}, back;
  cudaMemcpy(&back, uploaded(&series), sizeof back, kDown);
  opaque(back.samples[3]);
}
SHAPE(struct_copied_back_then_copied_into, "shallow-copy") {
  Series staged = {N, zeroed()}, mine = {N, new float[N]};
  cudaMemcpy(&mine, uploaded(&staged), sizeof mine, kDown);
  cudaMemcpy(mine.samples, staged.samples, kBytes, kDown);
}

SHAPE(table_of_rows_as_flat_matrix, "shallow-copy") {
  float** rows = (float**)malloc(4 * sizeof(float*));
  for (int r = 0; r < 4; r++) rows[r] = (float*)calloc(16, sizeof(float));
  float* x = on_device<float>(kBytes);
  cudaMemcpy(x, rows, kBytes, kUp);
  twice<<<1, N>>>(x);
}
SHAPE(flat_matrix_fetched_into_vectors, "shallow-copy") {
  auto& rows = *new std::vector<std::vector<float>>(4, std::vector<float>(16));
  opaque(malloc(kBytes));
  cudaMemcpy(rows.data(), zeroed(), kBytes, kDown);
  _Exit(0);
}
SHAPE(short_vectors_as_flat_matrix, "shallow-copy") {
  std::vector<std::vector<float>> rows(16, std::vector<float>(4));
  float* x = on_device<float>(kBytes);
  cudaMemcpy(x, rows.data(), kBytes, kUp);
  twice<<<1, N>>>(x);
}

SHAPE(address_on_upload, "address-of-pointer") {
  float* x = on_device<float>(kBytes);
  cudaMemcpy(&x, host_table, kBytes, kUp);
  twice<<<1, N>>>(x);
}
SHAPE(address_of_host_pointer, "address-of-pointer") {
  float* host = new float[N];
  cudaMemcpy(on_device<float>(kBytes), &host, kBytes, kUp);
}
SHAPE(address_of_vector, "address-of-pointer") {
  std::vector<float> host(N);
  cudaMemcpy(on_device<float>(kBytes), &host, kBytes, kUp);
}
SHAPE(address_of_small_host_pointer, "-g address-of-pointer") {
  int* host = new int[4];
  cudaMemcpy(on_device<int>(4 * sizeof(int)), &host, 4 * sizeof(int), kUp);
}
SHAPE(address_of_pointer_to_one_value, "address-of-pointer") {
  float* host = new float(2);
  cudaMemcpy(zeroed(), &host, sizeof(float), kUp);
}
SHAPE(address_to_free, "address-of-pointer") {
  float* x;
  cudaMalloc(&x, kBytes);
  cudaFree(&x);
}
SHAPE(address_to_free_after_a_helper, "-g address-of-pointer") {
  float* x = zeroed();
  cudaFree(&x);
}
SHAPE(value_to_malloc, "address-of-pointer") {
  float* x = nullptr;
  cudaMalloc((void**)x, kBytes);
  cudaMemset(x, 0, kBytes);
  fill<<<1, N>>>(x);
}
SHAPE(field_set_from_the_value, "address-of-pointer") {
  Series* s = on_device<Series>(sizeof(Series));
  cudaMemcpy(&s->samples, zeroed(), sizeof(float*), kUp);
  fill_series<<<1, N>>>(s);
}

SHAPE(download_with_swapped_arguments, "copy-direction") { cudaMemcpy(zeroed(), host_table, kBytes, kDown); }
SHAPE(download_into_device_memory, "copy-direction") { cudaMemcpy(zeroed(), zeroed(), kBytes, kDown); }
SHAPE(upload_into_host_memory, "copy-direction") { cudaMemcpy(new float[N], host_table, kBytes, kUp); }

SHAPE(pointer_allocated_by_value, "invalid-pointer") {
  float* x = nullptr;
  [](float* copy) { cudaMalloc(&copy, kBytes); }(x);
  cudaMemcpy(x, host_table, kBytes, kUp);
  twice<<<1, N>>>(x);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(download_into_empty_vector, "invalid-pointer") {
  std::vector<float> host;
  cudaMemcpy(host.data(), zeroed(), kBytes, kDown);
}
SHAPE(struct_uploaded_before_its_array_exists, "invalid-pointer") {
  Series series = {N, nullptr};
  Series* s = uploaded(&series);
  series.samples = zeroed();
  fill_series<<<1, N>>>(s);
}
SHAPE(memset_of_host_memory, "invalid-pointer") { cudaMemset(new float[N], 0, kBytes); }

SHAPE(memcpy_to_a_device_array, "symbol-misuse") { cudaMemcpy(table, host_table, kBytes, kUp); }
SHAPE(memset_of_a_device_array, "symbol-misuse") { cudaMemset(table, 0, kBytes); }
SHAPE(symbol_by_name, "symbol-misuse") { cudaMemcpyToSymbol("table", host_table, kBytes); }
SHAPE(pointer_as_symbol, "symbol-misuse") {
  float* x;
  cudaMalloc(&x, kBytes);
  cudaMemcpyToSymbol(x, host_table, kBytes);
  twice<<<1, N>>>(x);
}
SHAPE(malloc_into_a_device_variable, "symbol-misuse") {
  cudaMalloc(&table_pointer, kBytes);
  fill_table_pointer<<<1, N>>>();
}

SHAPE(device_array_read_on_the_host, "symbol-misuse") {
  fill_table<<<1, N>>>();
  cudaDeviceSynchronize();
  for (int i = 0; i < N; i++) opaque(table[i]);
}

SHAPE(constant_array_set_on_the_host, "symbol-misuse") {
  for (int i = 0; i < N; i++) weights[i] = i;
  copy_weights<<<1, N>>>(zeroed());
  cudaDeviceSynchronize();
}

SHAPE(result_kept_in_a_member, "unchecked-error") {
  Uploader uploader;
  uploader.reserve(size_t{1} << 50);
  fill<<<1, N>>>(uploader.x);
}
SHAPE(result_in_a_member_is_replaced, "-g unchecked-error") {
  Uploader uploader;
  uploader.status = cudaSetDevice(99);
  uploader.reserve(kBytes);
  opaque(uploader.good());
}

SHAPE(copy_after_free, "use-after-free") {
  float* x = zeroed();
  cudaFree(x);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(managed_read_after_free, "use-after-free") {
  float* x;
  cudaMallocManaged(&x, kBytes);
  cudaFree(x);
  opaque(x[1]);
}
SHAPE(stale_field_after_regrowing, "use-after-free") {
  Series series = {N, zeroed()};
  Series* s = uploaded(&series);
  cudaFree(series.samples);
  series.samples = zeroed();
  fill_series<<<1, N>>>(s);
}
SHAPE(copied_owner, "use-after-free") {
  struct Owner {
    float* x = zeroed();
    ~Owner() { cudaFree(x); }
  } owner;
  [](Owner) {}(owner);
  twice<<<1, N>>>(owner.x);
  cudaDeviceSynchronize();
}

SHAPE(free_of_interior, "bad-free") { cudaFree(zeroed() + 4); }
SHAPE(free_of_host_memory, "bad-free") { cudaFree(malloc(kBytes)); }
SHAPE(delete_of_device_memory, "bad-free") { delete[] opaque(zeroed()); }
SHAPE(free_of_pinned, "bad-free") {
  float* x;
  cudaMallocHost(&x, kBytes);
  cudaFree(x);
}
SHAPE(free_host_of_device, "bad-free") { cudaFreeHost(zeroed()); }

SHAPE(accumulator_never_set, "uninitialized-read") { twice<<<1, N>>>(on_device<float>(kBytes)); }
SHAPE(one_input_never_uploaded, "uninitialized-read") { add<<<1, N>>>(zeroed(), zeroed(), on_device<float>(kBytes)); }
SHAPE(wrong_buffer_fetched, "uninitialized-read") {
  float *result = on_device<float>(kBytes), *other = on_device<float>(kBytes);
  fill<<<1, N>>>(result);
  cudaMemcpy(host_table, other, kBytes, kDown);
}
SHAPE(half_written_by_the_kernel_before, "uninitialized-read") {
  float* result = on_device<float>(kBytes);
  fill<<<1, N / 2>>>(result);
  twice<<<1, N>>>(result);
}

SHAPE(shared_off_by_one, "kernel-out-of-bounds") { shift<<<1, N>>>(zeroed()); }
SHAPE(endless_recursion, "kernel-out-of-bounds") { recurse<<<1, 1>>>(zeroed()); }
SHAPE(past_launch_bounds, "launch-config") { bounded<<<1, 256>>>(zeroed()); }
SHAPE(too_much_shared, "launch-config") { fill<<<1, N, 60000>>>(zeroed()); }
SHAPE(failed_launch_leaves_no_other_finding, "launch-config") {
  float* x = on_device<float>(kBytes);
  fill<<<1, 2048>>>(x);
  twice<<<1, N>>>(x);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(wrong_formats, "printf-format printf-format printf-format printf-format") {
  if (!freopen("/dev/null", "w", stdout)) return;
  print_wrong<<<1, 1>>>(zeroed(), 8, 0);
}
SHAPE(source_reused_too_early, "missing-sync") {
  float* pinned;
  cudaMallocHost(&pinned, kBytes);
  cudaMemcpyAsync(on_device<float>(kBytes), pinned, kBytes, kUp);
  *(volatile float*)pinned = 1;
}
SHAPE(waits_for_the_wrong_stream, "missing-sync") {
  float* pinned;
  cudaStream_t one, other;
  cudaStreamCreate(&one);
  cudaStreamCreate(&other);
  cudaMallocHost(&pinned, kBytes);
  cudaMemcpyAsync(pinned, zeroed(), kBytes, kDown, one);
  cudaStreamSynchronize(other);
  opaque(pinned[0]);
}

SHAPE(managed_result_read_at_once, "missing-sync") {
  float* x = managed();
  fill<<<1, N>>>(x);
  for (int i = 0; i < N; i++) opaque(x[i]);
  cudaFree(x);
}

__global__ void set_both_ends(float* x) { x[0] = x[N - 1] = 1; }
SHAPE(managed_memory_read_between_what_is_written, "") {
  float* x = managed();
  x[5] = 2;
  set_both_ends<<<1, N>>>(x);
  opaque(x[5]);
  cudaFree(x);
}

SHAPE(managed_result_waited_for_on_one_path, "") {
  float* x = managed();
  fill<<<1, N>>>(x);
  if (opaque(true)) cudaDeviceSynchronize();
  opaque(x[1]);
}
SHAPE(managed_result_read_in_another_mode, "") {
  float* x = managed();
  const bool blocking = opaque(false);
  fill<<<1, N>>>(x);
  if (blocking) printf("%f\n", x[0]);
}
SHAPE(managed_result_polled, "") {
  float* x = managed();
  x[1] = 0;
  fill<<<1, N>>>(x);
  while (((volatile float*)x)[1] == 0) {
  }
}
SHAPE(managed_results_polled_in_turn, "") {
  volatile float* x = managed();
  for (int i = 0; i < N; i++) x[i] = -1;
  fill<<<1, N>>>((float*)x);
  for (int i = 0; i < N; i++) {
    while (x[i] < 0) {
    }
  }
}
SHAPE(managed_results_swept_until_all_arrive, "") {
  volatile float* x = managed();
  for (int i = 0; i < N; i++) x[i] = -1;
  fill<<<1, N>>>((float*)x);
  for (int arrived = 0; arrived < N;) {
    arrived = 0;
    for (int i = 0; i < N; i++) arrived += ((volatile int*)x)[i] >= 0;
  }
}
SHAPE(managed_flag_ends_a_search_early, "") {
  volatile int* found = (int*)managed();
  for (int round = 0; round < 9; round++) {
    fill<<<1, 1>>>((float*)found);
    if (*found) break;
  }
}
SHAPE(managed_memory_beside_the_result, "") {
  float* x = managed();
  fill<<<1, N>>>(x + N);
  opaque(x[1]);
}
SHAPE(managed_field_that_the_kernel_skips, "") {
  Node* nodes = (Node*)managed();
  number<<<1, 8>>>(nodes);
  opaque(nodes[1].next);
}
SHAPE(constant_array_set_through_its_placeholder, "") {
  for (int i = 0; i < N; i++) weights[i] = i;
  cudaMemcpyToSymbol(weights, weights, kBytes);
  copy_weights<<<1, N>>>(zeroed());
}
SHAPE(constant_array_set_through_its_placeholder_in_another_mode, "") {
  if (opaque(false)) {
    weights[0] = 1;
    cudaMemcpyToSymbol(weights, weights, kBytes);
  }
  copy_weights<<<1, N>>>(zeroed());
}
SHAPE(square_table_patched, "") {
  double* rows[32];
  for (double*& row : rows) row = new double[32];
  double** d_rows = uploaded(rows, 32);
  for (int i = 0; i < 32; i++) {
    double* row = on_device<double>(32 * sizeof(double));
    cudaMemcpy(d_rows + i, &row, sizeof row, kUp);
  }
  fill_rows<<<32, 32>>>(d_rows);
}
SHAPE(written_through_a_one_based_pointer, "") {
  float* x = on_device<float>(kBytes);
  fill_from_one<<<1, N>>>(x - 1);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(written_through_a_variable, "") {
  float* x = on_device<float>(kBytes);
  cudaMemcpyToSymbol(table_pointer, &x, sizeof x);
  fill_table_pointer<<<1, N>>>();
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(written_through_managed_memory, "") {
  Series* s;
  cudaMallocManaged(&s, sizeof *s);
  float* x = s->samples = on_device<float>(kBytes);
  fill_series<<<1, N>>>(s);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(transfer_timed_with_no_data, "") {
  float* x = on_device<float>(kBytes);
  cudaMemcpy(host_table, x, kBytes, kDown);
}
SHAPE(whole_string_object_as_cookie, "") {
  std::string name(31, 'x');
  uploaded(&name);
}
SHAPE(falls_back_without_shared_memory, "") {
  float* x = zeroed();
  fill<<<1, N, 300000>>>(x);
  if (cudaGetLastError() != cudaSuccess) twice<<<1, N>>>(x);
}
SHAPE(addresses_as_keys, "") {
  std::vector<float*> keys(N);
  for (float*& key : keys) key = new float[4];
  hash<<<1, N>>>((unsigned*)uploaded(keys.data(), N), zeroed());
}
SHAPE(device_array_fetched_into_its_placeholder, "") {
  fill_table<<<1, N>>>();
  cudaMemcpyFromSymbol(table, table, kBytes);
  opaque(table[3]);
}
SHAPE(result_in_a_member_is_read_later, "") {
  Uploader uploader;
  uploader.reserve(size_t{1} << 50);
  fill<<<1, N>>>(uploader.x);
  opaque(uploader.good());
}
SHAPE(result_in_a_member_is_read_through_a_pointer, "") {
  Uploader uploader;
  static Uploader* volatile current;
  current = &uploader;
  uploader.status = cudaSetDevice(99);
  opaque(current->good());
}
