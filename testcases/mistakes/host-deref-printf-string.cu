// Prints a message that a kernel wrote by giving printf the device pointer.
#include <stdio.h>

__global__ void verdict(char* text) {
  text[0] = 'o';
  text[1] = 'k';
  text[2] = 0;
}

int main(void) {
  char* d_text;
  cudaMalloc((void**)&d_text, 32);
  verdict<<<1, 1>>>(d_text);
#ifdef FIXED
  char text[3];
  cudaMemcpy(text, d_text, sizeof text, cudaMemcpyDeviceToHost);
  fprintf(stdout, "message at %p\n%.8s\n", (void*)d_text, text);
#else
  cudaDeviceSynchronize();
  fprintf(stdout, "message at %p\n%.8s\n", (void*)d_text, d_text);  // expect: host-deref
#endif
  cudaFree(d_text);
  return 0;
}
