extern "C" __global__ void small(int* out) { *out = 1; }
