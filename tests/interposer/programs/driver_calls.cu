// A program of the driver API alone, for recording_test.cpp. It ends with a call that stores into device memory.
#include <cuda.h>

const char* const kPtx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .global .align 4 .b8 table[64];
.visible .entry touch(.param .u64 values) {
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [values];
  st.u32 [%rd1], 7;
  ret;
})";

int main() {
  CUcontext context;
  CUmodule module;
  CUfunction touch, missing;
  CUdeviceptr device, table, reserved;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, kPtx);
  cuModuleGetFunction(&touch, module, "touch");
  cuModuleGetFunction(&missing, module, "missing");
  cuModuleGetGlobal(&table, nullptr, module, "table");
  cuMemAlloc(&device, 400);
  cuMemsetD32(device, 1000, 100);

  constexpr size_t kChunk = 2 << 20;
  const CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, here};
  cuMemAddressReserve(&reserved, 2 * kChunk, 0, 0, 0);
  for (size_t offset : {size_t{0}, kChunk}) {
    CUmemGenericAllocationHandle chunk;
    cuMemCreate(&chunk, kChunk, &properties, 0);
    cuMemMap(reserved + offset, kChunk, 0, chunk, 0);
  }
  const CUmemAccessDesc access = {here, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuMemSetAccess(reserved, 2 * kChunk, &access, 1);
  cuMemcpyDtoD(reserved + kChunk - 8, device, 16);

  void* arguments[] = {&table};
  cuLaunchKernel(touch, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr);
  int first = 0;
  cuMemcpyDtoH(&first, table, sizeof first);
  cuDeviceGet(&first, 99);
  cuMemUnmap(reserved, 2 * kChunk);
  cuMemAlloc(reinterpret_cast<CUdeviceptr*>(device), 8);
}
