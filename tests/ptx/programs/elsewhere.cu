__device__ void elsewhere(int* out) { out[threadIdx.x] = 1; }
