// Unlike kernels, each beside the same work as a plain loop. Prints one line for each: its name, the loop's seconds,
// the kernel's seconds of processor time and of wall time, and its warp instructions. Arguments choose kernels by name.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>
#include <vector>

constexpr int kBlock = 256;
constexpr int kTile = 16;
constexpr int kRepeats = 5;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorName(error));
  std::exit(1);
}

// The same values on both sides.
template <typename T>
struct Array {
  std::vector<T> host;
  T* device = nullptr;

  explicit Array(size_t count, unsigned limit = 1, T scale = 1) : host(count) {
    std::minstd_rand random(count);
    for (T& value : host) value = static_cast<T>(random() % limit) * scale;
    check(cudaMalloc(&device, count * sizeof(T)));
    check(cudaMemcpy(device, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  ~Array() { check(cudaFree(device)); }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
};

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

uint64_t warp_instructions() {
  const auto count = reinterpret_cast<uint64_t (*)()>(dlsym(RTLD_DEFAULT, "cuvet_cpu_warp_instructions"));
  return count ? count() : 0;
}

struct Time {
  double processor = INFINITY, wall = INFINITY;
};

template <typename Work>
Time least_time(Work work) {
  Time least;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const Time start{seconds(CLOCK_PROCESS_CPUTIME_ID), seconds(CLOCK_MONOTONIC)};
    work();
    least = {std::min(least.processor, seconds(CLOCK_PROCESS_CPUTIME_ID) - start.processor),
             std::min(least.wall, seconds(CLOCK_MONOTONIC) - start.wall)};
  }
  return least;
}

template <typename T, typename Loop, typename Launch>
void compare(const char* name, const Array<T>& output, Loop loop, Launch launch) {
  const Time plain = least_time(loop);
  const uint64_t before = warp_instructions();
  const Time kernel = least_time([&] {
    launch();
    check(cudaDeviceSynchronize());
  });
  std::vector<T> results(output.host.size());
  check(cudaMemcpy(results.data(), output.device, results.size() * sizeof(T), cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < results.size(); ++i) {
    const double expected = output.host[i];
    if (std::abs(results[i] - expected) <= (std::is_integral_v<T> ? 0 : 1e-3 * (1 + std::abs(expected)))) continue;
    std::fprintf(stderr, "%s: element %zu is %g, not %g\n", name, i, static_cast<double>(results[i]), expected);
    std::exit(1);
  }
  std::printf("%s %.6f %.6f %.6f %lu\n", name, plain.processor, kernel.processor, kernel.wall,
              (warp_instructions() - before) / kRepeats);
}

// Sizes pass through here, so that the loops are compiled for any size, as the kernels are.
int at_run_time(int size) {
  const volatile int hidden = size;
  return hidden;
}

__device__ int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
dim3 tiles(int n) { return dim3(n / kTile, n / kTile); }
const dim3 kTileBlock(kTile, kTile);

__global__ void saxpy(int n, float a, const float* x, float* y) {
  if (const int i = thread_x(); i < n) y[i] = a * x[i] + y[i];
}

void time_saxpy(const char* name) {
  const int n = at_run_time(1 << 23);
  Array<float> x(n, 100), y(n, 10);
  compare(
      name, y,
      [&] {
        for (int i = 0; i < n; ++i) y.host[i] = 2.5f * x.host[i] + y.host[i];
      },
      [&] { saxpy<<<n / kBlock, kBlock>>>(n, 2.5f, x.device, y.device); });
}

__host__ __device__ float product_element(int n, const float* a, const float* b, int row, int column) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  return sum;
}

__global__ void matmul(int n, const float* a, const float* b, float* c) {
  c[thread_y() * n + thread_x()] = product_element(n, a, b, thread_y(), thread_x());
}

__global__ void tiled_matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  float sum = 0;
  for (int base = 0; base < n; base += kTile) {
    a_tile[threadIdx.y][threadIdx.x] = a[thread_y() * n + base + threadIdx.x];
    b_tile[threadIdx.y][threadIdx.x] = b[(base + threadIdx.y) * n + thread_x()];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
    __syncthreads();
  }
  c[thread_y() * n + thread_x()] = sum;
}

template <typename Element>
void for_each_cell(int n, float* out, Element element) {
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) out[row * n + column] = element(row, column);
  }
}

template <void (*Kernel)(int, const float*, const float*, float*)>
void time_matmul(const char* name) {
  const int n = at_run_time(400);
  Array<float> a(n * n, 10), b(n * n, 7), c(n * n);
  compare(
      name, c,
      [&] {
        for_each_cell(n, c.host.data(), [&](int row, int column) {
          return product_element(n, a.host.data(), b.host.data(), row, column);
        });
      },
      [&] { Kernel<<<tiles(n), kTileBlock>>>(n, a.device, b.device, c.device); });
}

__host__ __device__ float smoothed(int n, const float* in, int row, int column) {
  const int i = row * n + column;
  if (row == 0 || column == 0 || row == n - 1 || column == n - 1) return in[i];
  return 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void stencil(int n, const float* in, float* out) {
  out[thread_y() * n + thread_x()] = smoothed(n, in, thread_y(), thread_x());
}

void time_stencil(const char* name) {
  const int n = at_run_time(2000);
  Array<float> in(n * n, 100), out(n * n);
  compare(
      name, out,
      [&] {
        for_each_cell(n, out.host.data(),
                      [&](int row, int column) { return smoothed(n, in.host.data(), row, column); });
      },
      [&] { stencil<<<tiles(n), kTileBlock>>>(n, in.device, out.device); });
}

__global__ void transpose(int n, const float* in, float* out) {
  __shared__ float tile[kTile][kTile + 1];
  tile[threadIdx.y][threadIdx.x] = in[thread_y() * n + thread_x()];
  __syncthreads();
  out[(blockIdx.x * kTile + threadIdx.y) * n + blockIdx.y * kTile + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

void time_transpose(const char* name) {
  const int n = at_run_time(2000);
  Array<float> in(n * n, 100), out(n * n);
  compare(
      name, out,
      [&] { for_each_cell(n, out.host.data(), [&](int row, int column) { return in.host[column * n + row]; }); },
      [&] { transpose<<<tiles(n), kTileBlock>>>(n, in.device, out.device); });
}

constexpr int kRowRoom = 16;

__host__ __device__ float row_product(const int* lengths, const int* columns, const float* values, const float* x,
                                      int row) {
  float sum = 0;
  for (int i = row * kRowRoom, end = i + lengths[row]; i < end; ++i) sum += values[i] * x[columns[i]];
  return sum;
}

__global__ void spmv(const int* lengths, const int* columns, const float* values, const float* x, float* y) {
  y[thread_x()] = row_product(lengths, columns, values, x, thread_x());
}

void time_spmv(const char* name) {
  const int n = at_run_time(1 << 18);
  Array<int> lengths(n, kRowRoom + 1), columns(n * kRowRoom, n);
  Array<float> values(n * kRowRoom, 10), x(n, 10), y(n);
  compare(
      name, y,
      [&] {
        for (int row = 0; row < n; ++row)
          y.host[row] = row_product(lengths.host.data(), columns.host.data(), values.host.data(), x.host.data(), row);
      },
      [&] { spmv<<<n / kBlock, kBlock>>>(lengths.device, columns.device, values.device, x.device, y.device); });
}

__global__ void reduce(int n, const int* in, int* total) {
  __shared__ int partial[kBlock];
  int sum = 0;
  for (int i = thread_x(); i < n; i += gridDim.x * kBlock) sum += in[i];
  partial[threadIdx.x] = sum;
  for (int half = kBlock / 2; half >= warpSize; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sum = partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x >= warpSize) return;
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

void time_reduce(const char* name) {
  const int n = at_run_time(1 << 23);
  Array<int> in(n, 10), total(1);
  compare(
      name, total,
      [&] {
        int sum = 0;
        for (const int value : in.host) sum += value;
        total.host[0] += sum;
      },
      [&] { reduce<<<n / kBlock / 16, kBlock>>>(n, in.device, total.device); });
}

__global__ void histogram(int n, const uint8_t* in, unsigned* counts) {
  __shared__ unsigned own[kBlock];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_x(); i < n; i += gridDim.x * kBlock) atomicAdd(&own[in[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

void time_histogram(const char* name) {
  const int n = at_run_time(1 << 23);
  Array<uint8_t> in(n, 256);
  Array<unsigned> counts(256);
  compare(
      name, counts,
      [&] {
        for (const uint8_t value : in.host) ++counts.host[value];
      },
      [&] { histogram<<<256, kBlock>>>(n, in.device, counts.device); });
}

__host__ __device__ float pull_on(int n, const float4* bodies, int body) {
  const float4 self = bodies[body];
  float x = 0, y = 0, z = 0;
  for (int i = 0; i < n; ++i) {
    const float4 other = bodies[i];
    const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
    const float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    const float pull = other.w * inverse * inverse * inverse;
    x += dx * pull, y += dy * pull, z += dz * pull;
  }
  return sqrtf(x * x + y * y + z * z);
}

__global__ void nbody(int n, const float4* bodies, float* pulls) { pulls[thread_x()] = pull_on(n, bodies, thread_x()); }

void time_nbody(const char* name) {
  const int n = at_run_time(4096);
  Array<float> bodies(4 * n, 1000, 0.01f), pulls(n);
  compare(
      name, pulls,
      [&] {
        for (int i = 0; i < n; ++i) pulls.host[i] = pull_on(n, reinterpret_cast<float4*>(bodies.host.data()), i);
      },
      [&] { nbody<<<n / kBlock, kBlock>>>(n, reinterpret_cast<float4*>(bodies.device), pulls.device); });
}

__host__ __device__ unsigned collatz_steps(uint64_t value) {
  unsigned steps = 0;
  for (; value > 1; ++steps) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return steps;
}

__global__ void collatz(unsigned* steps) { steps[thread_x()] = collatz_steps(thread_x()); }

void time_collatz(const char* name) {
  const int n = at_run_time(1 << 17);
  Array<unsigned> steps(n);
  compare(
      name, steps,
      [&] {
        for (int i = 0; i < n; ++i) steps.host[i] = collatz_steps(i);
      },
      [&] { collatz<<<n / kBlock, kBlock>>>(steps.device); });
}

__host__ __device__ double call_price(double spot, double years) {
  constexpr double kStrike = 50, kRate = 0.02, kVolatility = 0.3;
  const double spread = kVolatility * sqrt(years + 0.1);
  const double d = (log((spot + 1) / kStrike) + kRate * years) / spread + spread / 2;
  return (spot * erfc(-d * M_SQRT1_2) - kStrike * exp(-kRate * years) * erfc((spread - d) * M_SQRT1_2)) / 2;
}

__global__ void options(const double* spots, const double* years, double* prices) {
  prices[thread_x()] = call_price(spots[thread_x()], years[thread_x()]);
}

void time_options(const char* name) {
  const int n = at_run_time(1 << 19);
  Array<double> spots(n, 100), years(n, 7), prices(n);
  compare(
      name, prices,
      [&] {
        for (int i = 0; i < n; ++i) prices.host[i] = call_price(spots.host[i], years.host[i]);
      },
      [&] { options<<<n / kBlock, kBlock>>>(spots.device, years.device, prices.device); });
}

int main(int argc, char** argv) {
  const std::vector<std::string> chosen(argv + 1, argv + argc);
  const std::pair<const char*, void (*)(const char*)> benchmarks[] = {
      {"saxpy", time_saxpy},     {"matmul", time_matmul<matmul>}, {"tiled-matmul", time_matmul<tiled_matmul>},
      {"stencil", time_stencil}, {"transpose", time_transpose},   {"spmv", time_spmv},
      {"reduce", time_reduce},   {"histogram", time_histogram},   {"n-body", time_nbody},
      {"collatz", time_collatz}, {"options", time_options}};
  for (const auto& [name, run] : benchmarks) {
    if (chosen.empty() || std::count(chosen.begin(), chosen.end(), name) != 0) run(name);
  }
}
