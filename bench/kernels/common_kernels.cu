// The kinds of kernel that the checks were tuned on.

#include "harness.h"

__global__ void saxpy(float a, const float* x, float* y, int n) {
  const int i = global_index();
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void naive_matmul(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = global_index();
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void tiled_matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float left[32][32], right[32][32];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 32) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 32; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Each thread keeps 8 x 8 results in registers.
__global__ void __launch_bounds__(256) register_matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float left[8][128], right[8][128];
  const int t = threadIdx.x, x = t % 16 * 8, y = t / 16 * 8;
  float sums[8][8] = {};
  for (int tile = 0; tile < n; tile += 8) {
    for (int i = 0; i < 4; ++i) {
      left[t % 2 * 4 + i][t / 2] = a[(blockIdx.y * 128 + t / 2) * n + tile + t % 2 * 4 + i];
      right[t / 32][t % 32 * 4 + i] = b[(tile + t / 32) * n + blockIdx.x * 128 + t % 32 * 4 + i];
    }
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) sums[i][j] += left[k][y + i] * right[k][x + j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; ++j) c[(blockIdx.y * 128 + y + i) * n + blockIdx.x * 128 + x + j] = sums[i][j];
  }
}

__global__ void stencil(const float* in, float* out, int n) {
  const int x = global_index(), y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][33];
  const int x = threadIdx.x, y = threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(blockIdx.y * 32 + y + j) * n + blockIdx.x * 32 + x];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(blockIdx.x * 32 + y + j) * n + blockIdx.y * 32 + x] = tile[x][y + j];
}

__global__ void spmv(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
  const int row = global_index();
  if (row >= rows) return;
  float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
  y[row] = sum;
}

__global__ void reduce(const float* in, float* out, int n) {
  extern __shared__ float partial[];
  float sum = 0;
  for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) sum += in[i];
  partial[threadIdx.x] = sum;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

__global__ void n_body(const float4* bodies, float4* forces, int n) {
  const float4 self = bodies[global_index()];
  float4 force = {};
  for (int j = 0; j < n; ++j) {
    const float4 other = bodies[j];
    const float x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
    const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), pull = other.w * inverse * inverse * inverse;
    force.x += x * pull, force.y += y * pull, force.z += z * pull;
  }
  forces[global_index()] = force;
}

__global__ void histogram(const unsigned char* data, unsigned* bins, int n) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&counts[data[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

__global__ void scatter_add(const int* targets, int* sums, int n) {
  const int i = global_index();
  if (i < n) atomicAdd(&sums[targets[i]], i);
}

struct Node {
  const Node* next;
  long long value;
};

__global__ void pointer_chase(const Node* nodes, long long* out, int hops) {
  const Node* node = nodes + global_index();
  long long sum = 0;
  for (int hop = 0; hop < hops; ++hop, node = node->next) sum += node->value;
  out[global_index()] = sum;
}

struct Particles {
  float *x, *y, *z, *vx, *vy, *vz, *mass;
};

__global__ void struct_of_arrays(Particles p, float step, int n) {
  const int i = global_index();
  if (i >= n) return;
  const float scale = step / (1 + p.mass[i]);
  p.x[i] += p.vx[i] * scale;
  p.y[i] += p.vy[i] * scale;
  p.z[i] += p.vz[i] * scale;
}

// The median of 16 values, by insertion sort.
__global__ void local_array(const float* in, float* out, int n) {
  float window[16];
  for (int k = 0; k < 16; ++k) {
    const float value = in[k * n + global_index()];
    int j = k;
    for (; j > 0 && window[j - 1] > value; --j) window[j] = window[j - 1];
    window[j] = value;
  }
  out[global_index()] = window[8];
}

static void measure_matrices() {
  constexpr int n = 2048, wide = 4096;
  const Buffer<float> a(wide * wide, small_float), b(n * n, small_float), c(n * n), out(wide * wide);
  measure("naive_matmul", c, [&] { naive_matmul<<<dim3(32, 128), dim3(32, 8)>>>(a, b, c, 1024); });
  measure("tiled_matmul", c, [&] { tiled_matmul<<<dim3(32, 32), dim3(32, 32)>>>(a, b, c, 1024); });
  measure("register_matmul", c, [&] { register_matmul<<<dim3(n / 128, n / 128), 256>>>(a, b, c, n); });
  measure("stencil", out, [&] { stencil<<<dim3(wide / 32, wide / 8), dim3(32, 8)>>>(a, out, wide); });
  measure("transpose", out, [&] { transpose<<<dim3(wide / 32, wide / 32), dim3(32, 8)>>>(a, out, wide); });
}

static void measure_vectors() {
  constexpr int n = 1 << 24, rows = n / 16, part = n / 4;
  const Buffer<float> x(n, small_float), y(n, small_float), out(rows);
  measure("saxpy", y, [&] { saxpy<<<n / 256, 256>>>(2, x, y, n); });
  measure("reduce", out, [&] { reduce<<<1024, 256, 256 * sizeof(float)>>>(x, out, n); });
  measure("local_array", out, [&] { local_array<<<rows / 256, 256>>>(x, out, rows); });

  const Buffer<int> starts(rows + 1, [](int i) { return i * 16; }), sums(rows);
  const Buffer<int> columns(n, [](int i) { return scramble(i) % rows; });
  measure("spmv", out, [&] { spmv<<<rows / 256, 256>>>(starts, columns, x, x, out, rows); });
  measure("scatter_add", sums, [&] { scatter_add<<<n / 256, 256>>>(columns, sums, n); });

  const Buffer<float> px(part), py(part), pz(part), vx(part, small_float), vy(part), vz(part), mass(part);
  measure("struct_of_arrays", px, [&] {
    struct_of_arrays<<<part / 256, 256>>>({px, py, pz, vx, vy, vz, mass}, 1, part);
  });
}

static void measure_others() {
  constexpr int bodies = 1 << 14, bytes = 1 << 25, count = 1 << 20, chasers = 1 << 16;
  const Buffer<float4> places(bodies, [](int i) { return float4{small_float(i), small_float(~i), i * 0.01f, 1}; });
  const Buffer<float4> forces(bodies);
  measure("n_body", forces, [&] { n_body<<<bodies / 128, 128>>>(places, forces, bodies); });

  const Buffer<unsigned char> data(bytes, scramble);
  const Buffer<unsigned> bins(256);
  measure("histogram", bins, [&] { histogram<<<1024, 256>>>(data, bins, bytes); });

  const Buffer<Node> nodes(count);
  std::vector<Node> links(count);
  for (int i = 0; i < count; ++i) links[i] = {nodes.get() + (i * 1664525U + 1013904223U) % count, i};
  require(cudaMemcpy(nodes, links.data(), nodes.bytes(), cudaMemcpyHostToDevice));
  const Buffer<long long> totals(chasers);
  measure("pointer_chase", totals, [&] { pointer_chase<<<chasers / 256, 256>>>(nodes, totals, 128); });
}

int main() {
  measure_matrices();
  measure_vectors();
  measure_others();
}
