// Moves a struct of arrays to the device, but sets its int fields with cudaMemset, never stores its inner pointers, copies it back from &d_table, and checks no call.
// needs: debug info
// also: invalid-pointer address-of-pointer
#include <cstdio>

struct Table {
  int rows;
  int columns;
  double* weight;
  int* order;
};

__global__ void fill(Table* t) {
  t->weight[0] = 1.5;  // expect: invalid-pointer
  t->order[20] = t->rows;
}

int main() {
  int rows = 31, columns = 12;
  Table* d_table;
  double* weight;
  int* order;
  cudaMalloc((void**)&d_table, sizeof(Table));
  cudaMalloc((void**)&weight, rows * sizeof(double));
  cudaMalloc((void**)&order, rows * sizeof(int));
#ifdef FIXED
  Table staged = {rows, columns, weight, order};
  cudaMemcpy(d_table, &staged, sizeof(Table), cudaMemcpyHostToDevice);
#else
  cudaMemset(&d_table->rows, rows, sizeof(int));  // expect: memset-as-int
  cudaMemset(&d_table->columns, columns, sizeof(int));
#endif
  fill<<<1, 1>>>(d_table);

  Table table = {};
#ifdef FIXED
  cudaMemcpy(&table, d_table, sizeof(Table), cudaMemcpyDeviceToHost);
#else
  cudaMemcpy(&table, &d_table, sizeof(Table), cudaMemcpyDeviceToHost);  // expect: address-of-pointer
#endif
  cudaFree(weight);
  cudaFree(order);
  cudaFree(d_table);
  puts(table.rows == rows && table.columns == columns ? "ok" : "wrong");
  return table.rows != rows;
}
