// What the code that nvcc generates calls: see the toolkit's crt/host_runtime.h.

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

struct Configuration {
  dim3 grid, block;
  std::size_t dynamic_shared = 0;
  cudaStream_t stream = nullptr;
};

// A stack, because computing one launch's arguments can launch another kernel. It has no destructor, since static
// destructors launch kernels after the main thread's thread-local objects have gone.
constexpr std::size_t kDeepestLaunch = 32;
constinit thread_local std::array<Configuration, kDeepestLaunch> configurations{};
constinit thread_local std::size_t pushed = 0;

RegisteredImage* register_image(const void* wrapper) { return Registry::instance().add_image(wrapper); }

void ignore(RegisteredImage* /*image*/) {}

void unregister_image(RegisteredImage* image) { Registry::instance().remove(*image); }

void register_kernel(RegisteredImage* image, const void* host, char* /*device*/, const char* name) {
  Registry::instance().add_kernel(*image, host, name);
}

void register_variable(RegisteredImage* image, const void* host, char* /*device*/, const char* name) {
  Registry::instance().add_variable(*image, host, name);
}

void register_managed_variable(RegisteredImage* image, void** pointer, char* /*device*/, const char* name) {
  Registry::instance().add_managed_variable(*image, pointer, name);
}

// Called before the host first uses a __managed__ variable.
bool initialize_image(RegisteredImage* image) noexcept {
  try {
    Device::instance().modules.bind_managed_variables(*image);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

// The host function stands for its kernel everywhere, so it serves as the handle too.
cudaError_t get_kernel(const void** handle, const void* host) {
  *handle = host;
  return cudaSuccess;
}

unsigned push_configuration(dim3 grid, dim3 block, std::size_t dynamic_shared, cudaStream_t stream) {
  // An exception in an argument leaves its entry behind, so the oldest are overwritten.
  configurations[pushed++ % kDeepestLaunch] = {grid, block, dynamic_shared, stream};
  return 0;
}

cudaError_t pop_configuration(dim3* grid, dim3* block, std::size_t* dynamic_shared, cudaStream_t* stream) {
  if (pushed == 0) return Call::last_error() = cudaErrorMissingConfiguration;
  const Configuration& top = configurations[--pushed % kDeepestLaunch];
  *grid = top.grid;
  *block = top.block;
  *dynamic_shared = top.dynamic_shared;
  *stream = top.stream;
  return cudaSuccess;
}

}  // namespace

void add_registration_entries(Entries& entries) {
  entries.add_internal("__cudaRegisterFatBinary", register_image);
  entries.add_internal("__cudaRegisterFatBinaryEnd", ignore);
  entries.add_internal("__cudaRegisterHostVar", ignore);
  entries.add_internal("__cudaUnregisterFatBinary", unregister_image);
  entries.add_internal("__cudaRegisterFunction", register_kernel);
  entries.add_internal("__cudaRegisterVar", register_variable);
  entries.add_internal("__cudaRegisterManagedVar", register_managed_variable);
  entries.add_internal("__cudaInitModule", initialize_image);
  entries.add_internal("__cudaGetKernel", get_kernel);
  entries.add_internal("__cudaPushCallConfiguration", push_configuration);
  entries.add_internal("__cudaPopCallConfiguration", pop_configuration);
}

}  // namespace cuvet::cpu
