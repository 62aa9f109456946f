// Kernels that were written after the checks had been tuned on the others, to show how that carries over.

#include "harness.h"

__constant__ float taps[5][5];

__global__ void convolution(const float* in, float* out, int n) {
  const int x = global_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int j = 0; j < 5; ++j) {
    for (int i = 0; i < 5; ++i)
      sum += taps[j][i] * in[min(max(y + j - 2, 0), n - 1) * n + min(max(x + i - 2, 0), n - 1)];
  }
  out[y * n + x] = sum;
}

__global__ void softmax(const float* in, float* out, int columns) {
  const size_t row = global_index() / 32;
  float largest = -INFINITY, sum = 0;
  for (int i = threadIdx.x % 32; i < columns; i += 32) largest = fmaxf(largest, in[row * columns + i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
  for (int i = threadIdx.x % 32; i < columns; i += 32) sum += __expf(in[row * columns + i] - largest);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  for (int i = threadIdx.x % 32; i < columns; i += 32)
    out[row * columns + i] = __expf(in[row * columns + i] - largest) / sum;
}

__global__ void bitonic_sort(const float* in, float* out) {
  __shared__ float keys[512];
  const unsigned t = threadIdx.x;
  keys[t] = in[global_index()];
  for (unsigned size = 2; size <= blockDim.x; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const unsigned other = t ^ stride;
      if (other < t) continue;
      const float mine = keys[t], theirs = keys[other];
      if ((mine > theirs) == ((t & size) == 0)) keys[t] = theirs, keys[other] = mine;
    }
  }
  __syncthreads();
  out[global_index()] = keys[t];
}

__global__ void binary_search(const int* sorted, const int* keys, int* places, int n) {
  const int key = keys[global_index()];
  int low = 0;
  for (int high = n; low < high;) {
    const int middle = (low + high) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  places[global_index()] = low;
}

__global__ void relax_edges(const int* starts, const int* targets, const int* distances, int* next) {
  const int node = global_index();
  for (int edge = starts[node]; edge < starts[node + 1]; ++edge) {
    if (distances[node] + 1 < distances[targets[edge]]) atomicMin(&next[targets[edge]], distances[node] + 1);
  }
}

__global__ void nearest_centre(const float* points, const float* centres, int* nearest, int count, int dimensions) {
  const int n = gridDim.x * blockDim.x;
  float best = INFINITY;
  for (int centre = 0; centre < count; ++centre) {
    float distance = 0;
    for (int d = 0; d < dimensions; ++d) {
      const float gap = points[d * n + global_index()] - centres[centre * dimensions + d];
      distance += gap * gap;
    }
    if (distance < best) best = distance, nearest[global_index()] = centre;
  }
}

__global__ void option_price(const float* spots, const float* strikes, float* prices) {
  const float spot = spots[global_index()] + 1, strike = strikes[global_index()] + 1;
  const float d = (logf(spot / strike) + 0.07f) / 0.2f;
  prices[global_index()] = spot * normcdff(d) - strike * 0.95f * normcdff(d - 0.2f);
}

__global__ void greyscale(const uchar3* pixels, unsigned char* grey) {
  const uchar3 pixel = pixels[global_index()];
  grey[global_index()] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

__global__ void row_table(float* const* rows, float* out, int columns) {
  const float* row = rows[blockIdx.x];
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i] * row[i];
  out[global_index()] = sum;
}

__global__ void heat_step(const double* in, double* out, int n) {
  const size_t x = global_index(), y = blockIdx.y, z = blockIdx.z, plane = size_t{1} * n * n, i = z * plane + y * n + x;
  if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) return;
  out[i] = in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - plane] + in[i + plane] - 6 * in[i]);
}

__global__ void ramp(double* out) { out[global_index()] = global_index() % 7; }

static void measure_floats() {
  constexpr int side = 4096, n = side * side;
  const Buffer<float> in(n, small_float), other(n, [](int i) { return small_float(~i); }), out(n);
  const std::vector<float> weights(25, 0.04f);
  require(cudaMemcpyToSymbol(taps, weights.data(), sizeof taps));
  measure("convolution", out, [&] { convolution<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(in, out, side); });
  measure("softmax", out, [&] { softmax<<<n / 1024 / 8, 256>>>(in, out, 1024); });
  measure("bitonic_sort", out, [&] { bitonic_sort<<<n / 4 / 512, 512>>>(in, out); });
  measure("option_price", out, [&] { option_price<<<n / 256, 256>>>(in, other, out); });
  const Buffer<float*> rows(side, [&](int i) { return in.get() + i * side; });
  measure("row_table", out, [&] { row_table<<<side, 128>>>(rows, out, side); });
  const Buffer<int> nearest(n / 32);
  measure("nearest_centre", nearest, [&] { nearest_centre<<<n / 32 / 256, 256>>>(in, other, nearest, 32, 32); });
}

static void measure_integers() {
  constexpr int n = 1 << 22, nodes = n / 8;
  const Buffer<int> sorted(n, [](int i) { return i; }), keys(n, [](int i) { return scramble(i) % n; }), places(n);
  measure("binary_search", places, [&] { binary_search<<<n / 256, 256>>>(sorted, keys, places, n); });
  const Buffer<int> starts(nodes + 1, [](int i) { return i * 8; }), next(n, [](int) { return n; });
  measure("relax_edges", next, [&] { relax_edges<<<nodes / 256, 256>>>(starts, keys, sorted, next); });
  const Buffer<uchar3> pixels(4 * n, [](int i) { return make_uchar3(scramble(i), i, i >> 8); });
  const Buffer<unsigned char> grey(4 * n);
  measure("greyscale", grey, [&] { greyscale<<<4 * n / 256, 256>>>(pixels, grey); });
}

// A kernel writes its input, and a graph launches it.
static void measure_graph() {
  constexpr int side = 256, n = side * side * side;
  const Buffer<double> out(n);
  double* in = nullptr;
  require(cudaMalloc(&in, out.bytes()));
  ramp<<<n / 256, 256>>>(in);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t steps = nullptr;
  require(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  heat_step<<<dim3(1, side, side), side, 0, cudaStreamPerThread>>>(in, out, side);
  require(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  require(cudaGraphInstantiate(&steps, graph));
  measure("heat_step", out, [&] { heat_step<<<dim3(1, side, side), side>>>(in, out, side); });
  measure("heat_step_in_graph", out, [&] { require(cudaGraphLaunch(steps, nullptr)); });
  require(cudaGraphExecDestroy(steps));
  require(cudaGraphDestroy(graph));
  require(cudaFree(in));
}

int main() {
  measure_floats();
  measure_integers();
  measure_graph();
}
