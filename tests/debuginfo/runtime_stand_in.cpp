// As much of the CUDA runtime as the test programs call. Only the arguments that matter here are declared.

#include <cstddef>

#include "tests/debuginfo/loaded_program.h"

using cuvet::Address;
using cuvet::MemoryKind;
using cuvet::Pointer;
using cuvet::test::LoadedProgram;

namespace {

constexpr Address kDeviceMemory = Address{1} << 44;
constexpr Address kBlockSize = 1 << 20;

Pointer device_pointer(Address address) {
  const Address number = (address - kDeviceMemory) / kBlockSize;
  if (number >= kBlockSize) return {address};
  return {address, kDeviceMemory + number * kBlockSize, kBlockSize, number, 0, MemoryKind::Device};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cudaMalloc(Address* out) {
  LoadedProgram& program = LoadedProgram::running();
  const auto at = reinterpret_cast<Address>(out);
  const bool on_stack = at - reinterpret_cast<Address>(__builtin_frame_address(0)) < kBlockSize;
  const cuvet::Allocate allocate{{.address = at, .kind = on_stack ? MemoryKind::Stack : MemoryKind::HostOther}};
  const auto call = program.record("cudaMalloc", out, allocate, __builtin_return_address(0));
  *out = kDeviceMemory + call.id * kBlockSize;
  program.info().observe(cuvet::CallReturned{.id = call.id, .allocated = device_pointer(*out)});
  return 0;
}

int cudaMemset(void* to) {
  LoadedProgram::running().record("cudaMemset", to, cuvet::Memset{{device_pointer(reinterpret_cast<Address>(to))}},
                                  __builtin_return_address(0));
  return 0;
}

struct Shape {
  unsigned x, y, z;
};
int __cudaLaunchKernel(void*, Shape, Shape, void*** arguments) {
  LoadedProgram::running().record("cudaLaunchKernel", *arguments[0], cuvet::Launch{}, __builtin_return_address(0));
  return 0;
}

void keep(const void*) {}
void report(int) {}
int __cudaGetKernel() { return 0; }
int __cudaPushCallConfiguration() { return 0; }
int __cudaPopCallConfiguration() { return 0; }
void __cudaRegisterFatBinary() {}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
}
#pragma GCC visibility pop
