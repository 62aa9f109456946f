#pragma once

// The modules that the program has loaded, and the kernels that it has asked them for. Loading costs
// next to nothing: a module is read only when one of its kernels is first launched.

#include <cuda.h>

#include <memory>
#include <mutex>

#include "interposer/events.h"
#include "ptx/fatbin.h"

namespace cuvet::gpu {

class CheckedCode;
class CheckedKernel;

// A CUmodule or a CUlibrary.
struct Module {
  const void* handle = nullptr;
  bool library_code = false;    // a vendor's or a Python package's, or loaded by one
  bool from_script = false;     // compiled from Python, so worth its red zones though it counts as a library's
  bool embedded = false;        // in an executable or shared library, where it stays
  const void* image = nullptr;  // null if it could not be kept
  std::string copy;             // what `image` points at, unless it is embedded
  ModuleId id = 0;              // once published
  std::shared_ptr<CheckedCode> checked;

  // Throws ptx::Error.
  ptx::Image open() const;
};

// A CUfunction or a CUkernel.
struct Kernel {
  const void* handle = nullptr;
  bool is_kernel_handle = false;   // a CUkernel
  bool is_numerical = false;       // a numerical library's
  const void* parent = nullptr;    // the CUkernel that a CUfunction was got from
  std::shared_ptr<Module> module;  // null if it was loaded in a way that no hook sees
  KernelSeen seen;
  std::once_flag first_launch;
  std::shared_ptr<CheckedKernel> checked;  // null if the original runs
};

// `caller` is an address in the code that made the call.
void note_image(const void* module, const void* image, Address caller);
void note_file(const void* module, const char* path, Address caller);
void note_module_of_library(const void* module, const void* library);
void note_unload(const void* module);
void note_kernel(const void* handle, const void* module, const char* name, bool is_kernel_handle);
void note_function_of_kernel(const void* function, const void* kernel);

// Null if no hook saw it being loaded.
std::shared_ptr<Module> module_of(const void* handle);

// It, and the CUkernel that it was got from; none if it is a library's.
std::vector<std::shared_ptr<Kernel>> forms_of_own_kernel(const void* handle);
// Publishes the kernel and its module the first time. Null if the driver does not know the handle.
Kernel* kernel_for_launch(const void* handle, Address caller);
// Its arguments from either form that a launch gives them in, laid out as its parameters are.
Bytes gather_arguments(const Kernel& kernel, void* const* values, void* const* extra);
// The latest launched kernel of that name, or 0.
KernelId kernel_named(const std::string& name);

// Publishes the kernel again, with its limits as they are now.
void announce_limits(const Kernel& kernel);
// Publishes the device, unless it was the last to be published.
void announce_device(CUdevice device);

}  // namespace cuvet::gpu
