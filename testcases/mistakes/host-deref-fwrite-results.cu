// Saves a table of squares to a file, but gives fwrite the device buffer: nothing crashes, and nothing is written.
#include <cstdio>
#include <vector>

__global__ void squares(int* table) { table[blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  const size_t n = 64 * 256;
  int* d_table;
  cudaMalloc(&d_table, n * sizeof(int));
  squares<<<64, 256>>>(d_table);
  cudaDeviceSynchronize();
  FILE* file = tmpfile();
#ifdef FIXED
  std::vector<int> table(n);
  cudaMemcpy(table.data(), d_table, n * sizeof(int), cudaMemcpyDeviceToHost);
  const size_t saved = fwrite(table.data(), sizeof(int), n, file);
#else
  const size_t saved = fwrite(d_table, sizeof(int), n, file);  // expect: host-deref
#endif
  fclose(file);
  cudaFree(d_table);
  puts(saved == n ? "ok" : "nothing saved");
  return saved != n;
}
