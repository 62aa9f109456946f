#include "shape.h"

constexpr auto kUp = cudaMemcpyHostToDevice;
constexpr auto kDown = cudaMemcpyDeviceToHost;
constexpr int N = 1000;

struct Body {
  float x, y, z, mass, charge;
};

__constant__ float taps[64];
int* host_flags;

__global__ void twice(float* x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] *= 2;
}
__global__ void iota(int* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < N) x[i] = i;
}
__global__ void ramp(double* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = i;
}
__global__ void reverse(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[n - 1 - i];
}
__global__ void push(Body* bodies, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) bodies[i].x = bodies[i].mass = i;
}
__global__ void histogram(const int* values, int* bins, int n, int bin_count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&bins[values[i] % bin_count], 1);
}
__global__ void mark_odd(const int* values, int* flags, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && values[i] % 2) flags[i] = 1;
}
__global__ void shade(float* image, size_t pitch, int width) {
  float* row = (float*)((char*)image + blockIdx.x * pitch);
  for (int x = threadIdx.x; x < width; x += blockDim.x) row[x] = x;
}
__global__ void filter(float* out) { out[threadIdx.x] = taps[threadIdx.x]; }
__global__ void tile(float* x, int n) {
  for (int i = n / 4 + threadIdx.x; i < n; i += blockDim.x) x[i] = x[i % (n / 4)];
}
__global__ void compact(int* x, int n, int* kept) {
  int count = 0;
  for (int i = 0; i < n; i++)
    if (x[i] % 4 == 0) x[count++] = x[i];
  *kept = count;
}
__global__ void inclusive(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) x[i] = 0;
}
__global__ void quads(float4* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = make_float4(1, 2, 3, 4);
}

__global__ void clear_odd(int* flags) {
  if (threadIdx.x % 2) flags[threadIdx.x] = 0;
}
__global__ void unguarded(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void gather(float* out, const float* in, const int* from) { out[threadIdx.x] = in[from[threadIdx.x] + 1]; }
__global__ void transpose(float* out, const float* in, int rows, int columns) {
  if (blockIdx.x < rows) out[threadIdx.x * columns + blockIdx.x] = in[blockIdx.x * columns + threadIdx.x];
}
__global__ void add_next(int* x) { x[threadIdx.x] += x[threadIdx.x + 1]; }

template <typename T>
T sum_of(const T* values, int count) {
  T sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return opaque(sum);
}

float* zeroed(int count) {
  float* x = on_device<float>(count * sizeof(float));
  cudaMemset(x, 0, count * sizeof(float));
  return x;
}

int* flags_of_even_numbers() {
  int* flags = on_device<int>(64 * sizeof(int));
  cudaMemset(flags, 1, 64 * sizeof(int));
  clear_odd<<<1, 64>>>(flags);
  return flags;
}

SHAPE(managed_count, "count-not-bytes") {
  float* x;
  cudaMallocManaged(&x, N);
  cudaMemset(x, 0, N);
  twice<<<2, 64>>>(x, N);
}
SHAPE(count_known_only_to_the_kernel, "count-not-bytes") { iota<<<4, 256>>>(on_device<int>(N)); }
SHAPE(sum_without_parentheses, "-g count-not-bytes") {
  double* x;
  cudaMalloc(&x, N + 2 * sizeof(double));
  ramp<<<4, 256>>>(x, N + 2);
}
SHAPE(difference_without_parentheses, "-g count-not-bytes") {
  double* x;
  cudaMalloc(&x, N - 1 * sizeof(double));
  ramp<<<4, 256>>>(x, N - 1);
}
SHAPE(bytes_plus_spare_elements, "") {
  double* x;
  cudaMalloc(&x, 8 * N + 2 * sizeof(double));
  ramp<<<4, 256>>>(x, N + 2);
}
SHAPE(count_of_structs, "count-not-bytes") { push<<<4, 256>>>(on_device<Body>(N), N); }
SHAPE(upload_count_then_compute, "count-not-bytes") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host.data(), N, kUp);
  twice<<<2, 64>>>(x, N);
}
SHAPE(upload_count_then_only_move, "count-not-bytes") {
  float host[N] = {};
  float *in = on_device<float>(sizeof host), *out = on_device<float>(sizeof host);
  cudaMemcpy(in, host, N, kUp);
  reverse<<<4, 256>>>(out, in, N);
  cudaMemcpy(host, out, sizeof host, kDown);
}
SHAPE(upload_and_download_count, "count-not-bytes") {
  float* host = (float*)calloc(N, sizeof(float));
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host, N, kUp);
  twice<<<2, 64>>>(x, N);
  cudaMemcpy(host, x, N, kDown);
  cudaFree(x);
}
SHAPE(download_count_to_the_stack, "count-not-bytes") {
  int host[N];
  int* x = on_device<int>(sizeof host);
  iota<<<4, 256>>>(x);
  cudaMemcpy(host, x, N, kDown);
}
SHAPE(download_count_in_place, "count-not-bytes") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host.data(), N * sizeof(float), kUp);
  twice<<<2, 64>>>(x, N);
  cudaMemcpy(host.data(), x, N, kDown);
}
SHAPE(device_copy_count, "count-not-bytes") {
  float *a = on_device<float>(N * sizeof(float)), *b = on_device<float>(N * sizeof(float));
  cudaMemset(a, 0, N * sizeof(float));
  cudaMemcpy(b, a, N, cudaMemcpyDeviceToDevice);
  twice<<<2, 64>>>(b, N);
}
SHAPE(memset_count_of_bins, "count-not-bytes") {
  int *values = on_device<int>(N * sizeof(int)), *bins = on_device<int>(64 * sizeof(int));
  iota<<<4, 256>>>(values);
  cudaMemset(bins, 0, 64);
  histogram<<<4, 256>>>(values, bins, N, 64);
}
SHAPE(memset_count_of_flags, "count-not-bytes") {
  std::vector<int> host(N);
  int *values = on_device<int>(N * sizeof(int)), *flags = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(values);
  cudaMemset(flags, 0, N);
  mark_odd<<<4, 256>>>(values, flags, N);
  cudaMemcpy(host.data(), flags, N * sizeof(int), kDown);
}
SHAPE(pitched_width_in_elements, "count-not-bytes") {
  float* image;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 500, 8);
  shade<<<8, 128>>>(image, pitch, 500);
}
SHAPE(pitched_copy_into_narrow_rows, "count-not-bytes") {
  std::vector<float> host(500 * 8);
  float* image;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 500, 8);
  cudaMemcpy2D(image, pitch, host.data(), 500 * sizeof(float), 500 * sizeof(float), 8, kUp);
}
SHAPE(pitched_download_width_in_elements, "count-not-bytes") {
  std::vector<float> host(100 * 8);
  float* image;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 100 * sizeof(float), 8);
  shade<<<8, 128>>>(image, pitch, 100);
  cudaMemcpy2D(host.data(), 100 * sizeof(float), image, pitch, 100, 8, kDown);
}
SHAPE(symbol_count, "count-not-bytes") {
  float host[64] = {};
  cudaMemcpyToSymbol(taps, host, 64);
  filter<<<1, 64>>>(on_device<float>(sizeof host));
}
SHAPE(host_malloc_count, "count-not-bytes") {
  double* x = on_device<double>(64 * sizeof(double));
  double* host = (double*)malloc(64);
  ramp<<<1, 64>>>(x, 64);
  opaque(malloc(4096));
  cudaMemcpy(host, x, 64 * sizeof(double), kDown);
  _Exit(0);
}

SHAPE(download_count_then_read_all, "count-not-bytes") {
  std::vector<int> host(N);
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host.data(), x, N, kDown);
  sum_of(host.data(), N);
}
SHAPE(download_count_then_read_four_rows, "count-not-bytes") {
  int* host = new int[N];
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host, x, N, kDown);
  for (int r = 0; r < 4; r++) {
    for (int c = 0; c < N / 4; c++) printf("%d ", host[r * (N / 4) + c]);
    puts("");
  }
}
SHAPE(upload_rows_by_count, "count-not-bytes") {
  const int width = 50;
  std::vector<std::vector<float>> rows(N / width, std::vector<float>(width));
  float* x = zeroed(N);
  for (int r = 0; r < N / width; r++) cudaMemcpy(x + r * width, rows[r].data(), width, kUp);
  twice<<<2, 64>>>(x, N);
}
SHAPE(download_rows_by_count, "count-not-bytes") {
  const int width = 50;
  std::vector<int> host(N);
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  for (int r = 0; r < N / width; r++) cudaMemcpy(&host[r * width], x + r * width, width, kDown);
}
SHAPE(count_for_an_output_with_no_guard, "count-not-bytes") {
  std::vector<float> host(1024);
  float* x = on_device<float>(1024);
  unguarded<<<4, 256>>>(x);
  cudaDeviceSynchronize();
  cudaMemcpy(host.data(), x, 1024, kDown);
}
SHAPE(unwritten_indices_lead_out_of_bounds, "count-not-bytes") {
  int host[64] = {}, *from;
  cudaMalloc(&from, 256);
  cudaMemcpy(from, host, 64, kUp);
  gather<<<1, 64>>>(zeroed(64), zeroed(64), from);
}

SHAPE(floats_for_doubles, "wrong-element-size") { ramp<<<4, 256>>>(on_device<double>(N * sizeof(float)), N); }
SHAPE(pointers_for_structs, "wrong-element-size") {
  Body* bodies;
  cudaMalloc(&bodies, N * sizeof(Body*));
  push<<<4, 256>>>(bodies, N);
}
SHAPE(one_struct_by_its_pointer, "wrong-element-size") {
  Body host = {}, *body;
  cudaMalloc(&body, sizeof(body));
  cudaMemcpy(body, &host, sizeof host, kUp);
}
SHAPE(upload_sizeof_pointer, "wrong-element-size") {
  float* host = (float*)calloc(N, sizeof(float));
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host, sizeof(host), kUp);
  twice<<<2, 64>>>(x, N);
}
SHAPE(download_sizeof_pointer, "wrong-element-size") {
  int* host = (int*)malloc(N * sizeof(int));
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host, x, sizeof(host), kDown);
}
SHAPE(upload_sizeof_vector, "wrong-element-size") {
  std::vector<float> host(N);
  float* x;
  cudaMalloc(&x, sizeof(host));
  cudaMemcpy(x, host.data(), sizeof(host), kUp);
  twice<<<2, 64>>>(x, N);
}
SHAPE(download_floats_for_doubles, "wrong-element-size") {
  std::vector<double> host(N);
  double* x;
  cudaMalloc(&x, N * sizeof(double));
  ramp<<<4, 256>>>(x, N);
  cudaMemcpy(host.data(), x, N * sizeof(float), kDown);
}
SHAPE(memset_sizeof_pointer, "wrong-element-size") {
  int *values = on_device<int>(N * sizeof(int)), *bins = on_device<int>(64 * sizeof(int));
  iota<<<4, 256>>>(values);
  cudaMemset(bins, 0, sizeof(bins));
  histogram<<<4, 256>>>(values, bins, N, 64);
}
SHAPE(download_one_element_then_read_all, "wrong-element-size") {
  std::vector<int> host(N);
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host.data(), x, sizeof(int), kDown);
  sum_of(host.data(), N);
}
SHAPE(count_times_sizeof_array, "wrong-element-size") {
  float host[32] = {};
  float* x = on_device<float>(sizeof host);
  cudaMemcpy(x, host, sizeof host * sizeof(float), kUp);
}
SHAPE(count_times_sizeof_vector, "-g wrong-element-size") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(host));
  cudaMemcpy(x, host.data(), N * sizeof(host), kUp);
}
SHAPE(doubles_for_floats, "-g wrong-element-size") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host.data(), N * sizeof(double), kUp);
}

SHAPE(off_by_one, "kernel-out-of-bounds") { inclusive<<<5, 256>>>(on_device<float>(1024 * sizeof(float)), 1024); }
SHAPE(count_of_floats_for_quads, "-g kernel-out-of-bounds") {
  float* x;
  cudaMalloc(&x, N * sizeof(float));
  quads<<<4, 256>>>((float4*)x, N);
}
SHAPE(bytes_given_as_count, "kernel-out-of-bounds") {
  std::vector<float> host(N);
  const size_t bytes = N * sizeof(float);
  float* x;
  cudaMalloc(&x, bytes);
  cudaMemcpy(x, host.data(), bytes, kUp);
  twice<<<2, 64>>>(x, bytes);
}
SHAPE(half_the_doubles, "-g kernel-out-of-bounds") {
  double* x;
  cudaMalloc(&x, N / 2 * sizeof(double));
  ramp<<<4, 256>>>(x, N);
}
SHAPE(half_the_doubles_fetched_into_a_vector, "kernel-out-of-bounds") {
  std::vector<double> host(N / 2);
  double* x;
  cudaMalloc(&x, N / 2 * sizeof(double));
  ramp<<<4, 256>>>(x, N);
  cudaDeviceSynchronize();
  cudaMemcpy(host.data(), x, N / 2 * sizeof(double), kDown);
}
SHAPE(four_blocks_for_one, "kernel-out-of-bounds") {
  float *host = (float*)malloc(256 * sizeof(float)), *x;
  cudaMalloc(&x, 256 * sizeof(float));
  unguarded<<<4, 256>>>(x);
  cudaMemcpy(host, x, 256 * sizeof(float), kDown);
  sum_of(host, 256);
}
SHAPE(transpose_with_the_wrong_stride, "kernel-out-of-bounds") {
  transpose<<<10, 40>>>(zeroed(400), zeroed(400), 10, 40);
}
SHAPE(one_struct_for_two_kernels, "kernel-out-of-bounds") {
  Body* body;
  cudaMalloc(&body, sizeof(Body));
  cudaMemset(body, 0, sizeof(Body));
  push<<<1, 50>>>(body, 50);
  twice<<<1, 50>>>(&body->x, 50);
}
SHAPE(unwritten_and_off_by_one, "kernel-out-of-bounds uninitialized-read") {
  add_next<<<1, 64>>>(on_device<int>(64 * sizeof(int)));
}
SHAPE(copy_one_too_many, "copy-out-of-bounds") {
  std::vector<float> host(N + 1);
  cudaMemcpy(on_device<float>(N * sizeof(float)), host.data(), (N + 1) * sizeof(float), kUp);
}
SHAPE(one_row_allocated_for_a_matrix, "copy-out-of-bounds") {
  std::vector<float> host(N);
  float *in = on_device<float>(50 * sizeof(float)), *out = on_device<float>(50 * sizeof(float));
  cudaMemcpy(in, host.data(), N * sizeof(float), kUp);
  reverse<<<4, 256>>>(out, in, N);
  cudaMemcpy(host.data(), out, N * sizeof(float), kDown);
}
SHAPE(four_rows_are_no_second_sizeof, "-g copy-out-of-bounds") {
  const int rows = 4, columns = 50;
  std::vector<float> host(rows * columns);
  float* x;
  cudaMalloc(&x, columns * sizeof(float));
  cudaMemcpy(x, host.data(), rows * columns * sizeof(float), kUp);
}
SHAPE(copy_past_a_symbol, "copy-out-of-bounds") {
  float host[80] = {};
  cudaMemcpyToSymbol(taps, host, sizeof host);
}
SHAPE(copy_from_a_reserved_vector, "copy-out-of-bounds") {
  std::vector<float> host(300);
  cudaMemcpy(on_device<float>(N * sizeof(float)), host.data(), N * sizeof(float), kUp);
}
SHAPE(copy_past_a_scalar, "-g copy-out-of-bounds") {
  int count = 5;
  cudaMemcpy(on_device<long>(sizeof(long)), &count, sizeof(long), kUp);
}

SHAPE(four_chunks, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  for (int c = 0; c < 4; c++) cudaMemcpy(x + c * N / 4, &host[c * N / 4], N, kUp);
  twice<<<2, 64>>>(x, N);
  for (int c = 3; c >= 0; c--) cudaMemcpy(&host[c * N / 4], x + c * N / 4, N, kDown);
}
SHAPE(chunks_each_with_its_kernel, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  for (int c = 3; c >= 0; c--) {
    cudaMemcpy(x + c * N / 4, &host[c * N / 4], N, kUp);
    twice<<<2, 64>>>(x + c * N / 4, N / 4);
    cudaMemcpy(&host[c * N / 4], x + c * N / 4, N, kDown);
  }
}
SHAPE(one_staging_chunk, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N / 4 * sizeof(float));
  for (int c = 3; c >= 0; c--) {
    cudaMemcpy(x, &host[c * N / 4], N / 4 * sizeof(float), kUp);
    twice<<<2, 64>>>(x, N / 4);
    cudaMemcpy(&host[c * N / 4], x, N / 4 * sizeof(float), kDown);
  }
}
SHAPE(quarter_of_the_capacity, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host.data(), N / 4 * sizeof(float), kUp);
  twice<<<2, 64>>>(x, N / 4);
  cudaMemcpy(host.data(), x, N / 4 * sizeof(float), kDown);
}
SHAPE(reused_for_a_smaller_batch, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  for (int n : {N, N / 4}) {
    cudaMemcpy(x, host.data(), n * sizeof(float), kUp);
    twice<<<2, 64>>>(x, n);
    cudaMemcpy(host.data(), x, n * sizeof(float), kDown);
  }
}
SHAPE(kernel_fills_the_rest, "") {
  std::vector<float> host(N);
  float* x = on_device<float>(N * sizeof(float));
  cudaMemcpy(x, host.data(), N / 4 * sizeof(float), kUp);
  tile<<<1, 64>>>(x, N);
  cudaMemcpy(host.data(), x, N * sizeof(float), kDown);
}
SHAPE(compacted_in_place, "") {
  std::vector<int> host(N);
  int *x = on_device<int>(N * sizeof(int)), *d_kept = on_device<int>(sizeof(int)), kept;
  iota<<<4, 256>>>(x);
  compact<<<1, 1>>>(x, N, d_kept);
  cudaMemcpy(&kept, d_kept, sizeof kept, kDown);
  cudaMemcpy(host.data(), x, kept * sizeof(int), kDown);
}
SHAPE(first_elements_as_a_sample, "") {
  std::vector<double> host(N);
  double* x = on_device<double>(N * sizeof(double));
  ramp<<<4, 256>>>(x, N);
  cudaMemcpy(host.data(), x, sizeof(double), kDown);
}
SHAPE(first_element_and_then_another_loop, "") {
  std::vector<int> host(N);
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host.data(), x, sizeof(int), kDown);
  opaque(host[0]);
  for (int i = 0; i < N; i++) opaque(i);
}
SHAPE(first_pair_as_a_sample, "") {
  int pair[2];
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(pair, x, sizeof pair, kDown);
}
SHAPE(sample_on_the_stack, "") {
  int head[N / 4];
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(head, x, sizeof head, kDown);
}
SHAPE(quarter_of_a_constant_array, "") {
  float host[64] = {};
  cudaMemcpyToSymbol(taps, host, 16 * sizeof(float));
  filter<<<1, 16>>>(on_device<float>(sizeof host));
}
SHAPE(bandwidth_of_bytes_set_to_one, "") {
  float *in = on_device<float>(N * sizeof(float)), *out = on_device<float>(N * sizeof(float));
  cudaMemset(in, 1, N * sizeof(float));
  reverse<<<4, 256>>>(out, in, N);
}
SHAPE(ones_moved_and_then_used, "memset-as-int") {
  float *in = on_device<float>(N * sizeof(float)), *out = on_device<float>(N * sizeof(float));
  cudaMemset(in, 1, N * sizeof(float));
  reverse<<<4, 256>>>(out, in, N);
  twice<<<2, 64>>>(out, N);
}
SHAPE(indices_set_to_two, "memset-as-int") {
  int* from = on_device<int>(64 * sizeof(int));
  cudaMemset(from, 2, 64 * sizeof(int));
  gather<<<1, 64>>>(zeroed(64), zeroed(64), from);
}
__attribute__((noinline)) static void double_ones() {
  float* x = on_device<float>(N * sizeof(float));
  cudaMemset(x, 1, N * sizeof(float));
  twice<<<2, 64>>>(x, N);
}
SHAPE(one_memset_called_from_two_places, "memset-as-int") {
  double_ones();
  double_ones();
}
SHAPE(flags_added_up, "memset-as-int") {
  std::vector<int> host(64);
  cudaMemcpy(host.data(), flags_of_even_numbers(), 64 * sizeof(int), kDown);
  if (host[0]) sum_of(host.data(), 64);
}
SHAPE(flags_compared_with_one, "memset-as-int") {
  int host[64];
  cudaMemcpy(host, flags_of_even_numbers(), sizeof host, kDown);
  for (int flag : host) opaque(flag == 1);
}
SHAPE(tens_that_no_kernel_gets, "memset-as-int") {
  int host[9];
  void* x;
  cudaMalloc(&x, sizeof host);
  cudaMemset(x, 10, sizeof host);
  cudaMemcpy(host, x, sizeof host, kDown);
  for (int value : host) printf("%d\n", value);
}
SHAPE(flags_only_tested, "") {
  std::vector<int> host(64);
  cudaMemcpy(host.data(), flags_of_even_numbers(), 64 * sizeof(int), kDown);
  for (int i = 0; i < 64; i++) {
    if (host[i]) printf("%d\n", i);
  }
}
SHAPE(flags_behind_a_global, "") {
  host_flags = new int[64];
  const int* flags = flags_of_even_numbers();
  cudaMemcpy(host_flags, flags, 64 * sizeof(int), kDown);
  for (int i = 0; i < 64; i++) opaque(!host_flags[i]);
}
SHAPE(flags_tested_and_printed, "memset-as-int") {
  int host[64];
  cudaMemcpy(host, flags_of_even_numbers(), sizeof host, kDown);
  for (int flag : host) {
    if (flag) printf("%d\n", flag);
  }
}
SHAPE(flags_compared_with_their_bytes, "") {
  int host[64];
  cudaMemcpy(host, flags_of_even_numbers(), sizeof host, kDown);
  for (int flag : host) opaque(flag == 0x01010101);
}
SHAPE(flags_only_counted, "") {
  int host[64], raised = 0;
  cudaMemcpy(host, flags_of_even_numbers(), sizeof host, kDown);
  for (int flag : host) raised += flag != 0;
  opaque(raised);
}
SHAPE(managed_flags_only_tested, "") {
  int* flags;
  cudaMallocManaged(&flags, 64 * sizeof(int));
  cudaMemset(flags, 1, 64 * sizeof(int));
  clear_odd<<<1, 64>>>(flags);
  cudaDeviceSynchronize();
  for (int i = 0; i < 64; i++) opaque(!flags[i]);
}
SHAPE(first_quarter_of_a_result, "") {
  std::vector<int> host(N);
  int* x = on_device<int>(N * sizeof(int));
  iota<<<4, 256>>>(x);
  cudaMemcpy(host.data(), x, N / 4 * sizeof(int), kDown);
  sum_of(host.data(), N / 4);
}
SHAPE(left_quarter_of_each_row, "") {
  const int width = 40;
  std::vector<float> host(N / 4);
  float* x = zeroed(N);
  for (int r = 0; r < N / width; r++) cudaMemcpy(x + r * width, &host[r * width / 4], width, kUp);
  twice<<<2, 64>>>(x, N);
}
SHAPE(rows_in_four_strips, "") {
  const int width = 40;
  std::vector<float> host(N);
  float* x = zeroed(N);
  for (int strip = 0; strip < width; strip += width / 4) {
    for (int r = 0; r < N; r += width) cudaMemcpy(x + r + strip, &host[r + strip], width, kUp);
    twice<<<2, 64>>>(x, N);
  }
}
SHAPE(byte_arena, "") {
  char* arena = on_device<char>(4 * N * sizeof(float));
  cudaMemset(arena, 0, N * sizeof(float));
  twice<<<2, 64>>>((float*)arena, N);
}
SHAPE(left_quarter_of_an_image, "") {
  std::vector<float> host(25 * 8);
  float* image;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 100 * sizeof(float), 8);
  shade<<<8, 128>>>(image, pitch, 100);
  cudaMemcpy2D(host.data(), 25 * sizeof(float), image, pitch, 25 * sizeof(float), 8, kDown);
}
