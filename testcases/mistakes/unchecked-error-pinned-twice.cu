// A guard object registers host memory in its constructor without looking, and a second guard overlaps the first.
#include <cstdio>

class PinGuard {
 public:
  PinGuard(void* memory, size_t bytes) : memory_(memory) {
#ifdef FIXED
    owns_ = cudaHostRegister(memory, bytes, cudaHostRegisterDefault) == cudaSuccess;
#else
    cudaHostRegister(memory, bytes, cudaHostRegisterDefault);  // expect: unchecked-error
#endif
  }
  ~PinGuard() {
    if (owns_) cudaHostUnregister(memory_);
  }

 private:
  void* memory_;
  bool owns_ = true;
};

alignas(4096) static float frame[4096];

int main() {
  float* d_frame;
  cudaMalloc(&d_frame, sizeof frame);
  {
    PinGuard for_capture(frame, sizeof frame);
    PinGuard for_upload(frame, sizeof frame);
    cudaMemcpy(d_frame, frame, sizeof frame, cudaMemcpyHostToDevice);
  }
  cudaFree(d_frame);
  puts("ok");
  return 0;
}
