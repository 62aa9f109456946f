// Loads PTX through the driver and launches it on 8 ints, with as many threads as the argument says.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>

constexpr const char* kPtx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .global .u32 value;
.visible .entry fill(.param .u64 p) {
  .reg .u64 %d<3>; .reg .u32 %r<2>;
  ld.param.u64 %d0, [p]; cvta.to.global.u64 %d1, %d0;
  mov.u32 %r0, %tid.x; mad.wide.u32 %d2, %r0, 4, %d1;
  ld.global.u32 %r1, [value]; st.global.u32 [%d2], %r1;
})";

int main(int /*argc*/, char** argv) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction fill = nullptr;
  CUdeviceptr value = 0, array = 0;
  size_t size = 0;
  int last = 0;
  void* arguments[] = {&array};
  const bool failed = cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
                      cuModuleLoadData(&module, kPtx) || cuModuleGetFunction(&fill, module, "fill") ||
                      cuModuleGetGlobal(&value, nullptr, module, "value") || cuMemsetD32(value, 5, 1) ||
                      cuMemAlloc(&array, 32) || cuMemGetAddressRange(nullptr, &size, array) ||
                      cuLaunchKernel(fill, 1, 1, 1, std::atoi(argv[1]), 1, 1, 0, nullptr, arguments, nullptr) ||
                      cuMemcpyDtoH(&last, array + 28, 4) || cuMemFree(array) || cuModuleUnload(module);
  std::puts(!failed && size == 32 && last == 5 ? "ok" : "wrong");
}
