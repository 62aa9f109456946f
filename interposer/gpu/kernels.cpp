#include "interposer/gpu/kernels.h"

#include <fatbinary_section.h>

#include <cstring>
#include <shared_mutex>
#include <unordered_map>

#include "interposer/calls/recorder.h"
#include "interposer/gpu/checked_driver.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/gpu/runtime_compiler.h"
#include "interposer/host/objects.h"
#include "interposer/host/thread_state.h"
#include "ptx/module.h"

namespace cuvet::gpu {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<Module>> modules;
  std::unordered_map<const void*, std::shared_ptr<Kernel>> kernels;
  std::unordered_multimap<const Module*, const void*> kernels_by_module;
  std::unordered_map<std::string, KernelId> ids_by_name;
  std::mutex publishing_module;
};

Registry& registry() { return immortal<Registry>(); }

template <typename Map>
typename Map::mapped_type find_in(const Map& map, const void* handle) {
  const std::shared_lock lock(registry().mutex);
  const auto entry = map.find(handle);
  return entry != map.end() ? entry->second : nullptr;
}

bool is_wrapper(const void* image) { return *static_cast<const std::uint32_t*>(image) == FATBINC_MAGIC; }

void keep_copy(Module& module, ptx::Bytes image, Address caller) {
  const std::optional<std::string> source = ptx_behind(image);
  module.copy = source ? ptx::Bytes(*source) : image;
  module.image = module.copy.c_str();
  if (source) module.library_code = false;
  // Numba loads what it has compiled through the cuda-python package.
  module.from_script = std::strstr(object_path(reinterpret_cast<const void*>(caller)), "-packages/cuda/") != nullptr;
}

void add_module(std::shared_ptr<Module> module) {
  const std::unique_lock lock(registry().mutex);
  registry().modules[module->handle] = std::move(module);
}

Kernel* add_kernel(const void* handle, std::shared_ptr<Module> module, std::string name, bool is_kernel_handle,
                   const void* parent = nullptr) {
  const std::unique_lock lock(registry().mutex);
  std::shared_ptr<Kernel>& kernel = registry().kernels[handle];
  // A handle comes back with another kernel once its context has been destroyed.
  if (kernel == nullptr || kernel->module != module || kernel->seen.name != name) {
    kernel = std::make_shared<Kernel>();
    kernel->handle = handle;
    kernel->is_kernel_handle = is_kernel_handle;
    kernel->parent = parent;
    kernel->seen.name = std::move(name);
    if (module != nullptr) registry().kernels_by_module.emplace(module.get(), handle);
    kernel->module = std::move(module);
  }
  return kernel.get();
}

CUkernel as_kernel(const void* handle) { return static_cast<CUkernel>(const_cast<void*>(handle)); }
CUfunction as_function(const void* handle) { return static_cast<CUfunction>(const_cast<void*>(handle)); }

// For a handle that came from enumerating a module, or by a way that no hook sees.
Kernel* identify(const void* handle) {
  const char* name = nullptr;
  if (CUVET_DRIVER(cuFuncGetName)(&name, as_function(handle)) == CUDA_SUCCESS) {
    CUmodule module = nullptr;
    CUVET_DRIVER(cuFuncGetModule)(&module, as_function(handle));
    return add_kernel(handle, find_in(registry().modules, module), name, false);
  }
  if (CUVET_DRIVER(cuKernelGetName)(&name, as_kernel(handle)) == CUDA_SUCCESS) {
    CUlibrary library = nullptr;
    CUVET_DRIVER(cuKernelGetLibrary)(&library, as_kernel(handle));
    return add_kernel(handle, find_in(registry().modules, library), name, true);
  }
  return nullptr;
}

void read_limits(const Kernel& kernel, KernelSeen& seen) {
  const CUdevice device = current_device();
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    kernel.is_kernel_handle ? CUVET_DRIVER(cuKernelGetAttribute)(&value, which, as_kernel(kernel.handle), device)
                            : CUVET_DRIVER(cuFuncGetAttribute)(&value, which, as_function(kernel.handle));
    return value;
  };
  seen.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  seen.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  seen.static_shared = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  seen.max_dynamic_shared = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
}

std::vector<Parameter> read_parameters(const Kernel& kernel) {
  std::vector<Parameter> parameters;
  std::size_t offset = 0, size = 0;
  while ((kernel.is_kernel_handle
              ? CUVET_DRIVER(cuKernelGetParamInfo)(as_kernel(kernel.handle), parameters.size(), &offset, &size)
              : CUVET_DRIVER(cuFuncGetParamInfo)(as_function(kernel.handle), parameters.size(), &offset, &size)) ==
         CUDA_SUCCESS) {
    parameters.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
  }
  return parameters;
}

ModuleId published(Module& module) {
  const std::lock_guard lock(registry().publishing_module);
  if (module.id != 0) return module.id;
  ModuleSeen seen;
  try {
    if (!module.library_code || !module.embedded) {
      ptx::Image image = module.open();
      if (image.unlinked.empty()) image.unlinked = {image.main};
      for (const ptx::Bytes unit : image.unlinked) seen.images.emplace_back(unit.begin(), unit.end());
    }
  } catch (const ptx::Error&) {
    // The kernel checks fail on it too, and say why.
    seen.images.clear();
  }
  return module.id = cuvet_recorder()->add_module(std::move(seen));
}

void prepare(Kernel& kernel, Address caller) {
  announce_device(current_device());
  KernelSeen& seen = kernel.seen;
  seen.parameters = read_parameters(kernel);
  read_limits(kernel, seen);
  seen.module = kernel.module != nullptr ? published(*kernel.module) : 0;
  const bool library = kernel.module != nullptr ? kernel.module->library_code : cuvet_recorder()->is_library(caller);
  seen.status = library ? KernelStatus::Library : KernelStatus::Unchecked;
  seen.from_script = kernel.module != nullptr && kernel.module->from_script;
  kernel.is_numerical = library && is_numerical_library(object_path(reinterpret_cast<const void*>(caller)));
  add_checks(kernel);
  seen.id = cuvet_recorder()->add_kernel(seen);
  const std::unique_lock lock(registry().mutex);
  registry().ids_by_name[seen.name] = seen.id;
}

}  // namespace

ptx::Image Module::open() const {
  if (image == nullptr) throw ptx::Error("its code could not be read when it was loaded");
  return embedded ? ptx::open_image(image) : ptx::Image{copy};
}

void note_image(const void* handle, const void* image, Address caller) {
  announce_objects();
  const std::optional<HostObject> owner = object_at(reinterpret_cast<Address>(image));
  auto module = std::make_shared<Module>(Module{.handle = handle, .image = image});
  try {
    // An image in a program's writable data may be a buffer that it reuses; a wrapper is always the compiler's.
    module->embedded = owner && (owner->library || is_wrapper(image));
    module->library_code = module->embedded ? owner->library : cuvet_recorder()->is_library(caller);
    if (!module->embedded) {
      keep_copy(*module, ptx::open_image(image).main, caller);
    }
  } catch (const ptx::Error&) {
    module->image = nullptr;
  }
  add_module(std::move(module));
}

void note_file(const void* handle, const char* path, Address caller) {
  auto module =
      std::make_shared<Module>(Module{.handle = handle, .library_code = cuvet_recorder()->is_library(caller)});
  keep_copy(*module, read_whole_file(path), caller);
  add_module(std::move(module));
}

void note_module_of_library(const void* module, const void* library) {
  std::shared_ptr<Module> known = find_in(registry().modules, library);
  const std::unique_lock lock(registry().mutex);
  registry().modules[module] = std::move(known);
}

void note_unload(const void* handle) {
  Registry& all = registry();
  const std::unique_lock lock(all.mutex);
  const auto module = all.modules.extract(handle);
  if (!module) return;
  const auto [first, last] = all.kernels_by_module.equal_range(module.mapped().get());
  for (auto entry = first; entry != last; ++entry) {
    const auto kernel = all.kernels.find(entry->second);
    if (kernel != all.kernels.end() && kernel->second->module == module.mapped()) all.kernels.erase(kernel);
  }
  all.kernels_by_module.erase(first, last);
}

void note_kernel(const void* handle, const void* module, const char* name, bool is_kernel_handle) {
  add_kernel(handle, find_in(registry().modules, module), name, is_kernel_handle);
}

void note_function_of_kernel(const void* function, const void* kernel) {
  if (const std::shared_ptr<Kernel> known = find_in(registry().kernels, kernel))
    add_kernel(function, known->module, known->seen.name, false, kernel);
}

std::shared_ptr<Module> module_of(const void* handle) { return find_in(registry().modules, handle); }

std::vector<std::shared_ptr<Kernel>> forms_of_own_kernel(const void* handle) {
  const std::shared_ptr<Kernel> kernel = find_in(registry().kernels, handle);
  if (kernel == nullptr || kernel->module == nullptr || kernel->module->library_code) return {};
  const std::shared_ptr<Kernel> parent = find_in(registry().kernels, kernel->parent);
  return parent != nullptr ? std::vector{kernel, parent} : std::vector{kernel};
}

Kernel* kernel_for_launch(const void* handle, Address caller) {
  if (handle == nullptr) return nullptr;
  Kernel* kernel = nullptr;
  {
    const std::shared_lock lock(registry().mutex);
    if (const auto entry = registry().kernels.find(handle); entry != registry().kernels.end())
      kernel = entry->second.get();
  }
  if (kernel == nullptr) kernel = identify(handle);
  if (kernel != nullptr) std::call_once(kernel->first_launch, [&] { prepare(*kernel, caller); });
  return kernel;
}

Bytes gather_arguments(const Kernel& kernel, void* const* values, void* const* extra) {
  const std::vector<Parameter>& parameters = kernel.seen.parameters;
  if (parameters.empty()) return {};
  Bytes bytes(parameters.back().offset + parameters.back().size);
  if (values != nullptr) {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (values[i] != nullptr) std::memcpy(&bytes[parameters[i].offset], values[i], parameters[i].size);
    }
    return bytes;
  }
  const void* buffer = nullptr;
  std::size_t size = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1] != nullptr)
      size = *static_cast<const std::size_t*>(extra[1]);
  }
  if (buffer != nullptr) std::memcpy(bytes.data(), buffer, std::min(size, bytes.size()));
  return bytes;
}

KernelId kernel_named(const std::string& name) {
  const std::shared_lock lock(registry().mutex);
  const auto entry = registry().ids_by_name.find(name);
  return entry != registry().ids_by_name.end() ? entry->second : 0;
}

void announce_limits(const Kernel& kernel) {
  KernelSeen seen = kernel.seen;
  read_limits(kernel, seen);
  // After a fault the driver answers nothing.
  if (seen.max_threads != 0) cuvet_recorder()->add_kernel(std::move(seen));
}

void announce_device(CUdevice device) {
  static std::atomic<CUdevice> last = -1;
  if (last.exchange(device) == device) return;
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    CUVET_DRIVER(cuDeviceGetAttribute)(&value, which, device);
    return static_cast<std::uint32_t>(value);
  };
  std::array<char, 256> name{};
  std::size_t memory = 0;
  CUVET_DRIVER(cuDeviceGetName)(name.data(), name.size(), device);
  CUVET_DRIVER(cuDeviceTotalMem)(&memory, device);
  const DeviceLimits limits{
      .threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .block = {attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X), attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .grid = {attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
               attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .shared_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .shared_per_block_opt_in = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .architecture = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .memory = memory,
      .reads_pageable_memory = attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0};
  cuvet_recorder()->publish(DeviceSeen{name.data(), limits});
}

}  // namespace cuvet::gpu
