#pragma once

#include <atomic>

#include "interposer/checks/checked_module.h"
#include "interposer/cpu/device/memory.h"
#include "interposer/cpu/device/registry.h"
#include "ptx/cubin.h"

namespace cuvet::cpu {

struct LoadedModule {
  struct Symbol {
    std::string name;
    Allocation memory;
    std::vector<std::byte> initial;  // what a reset restores; without the zeros at its end
  };

  const RegisteredImage* image = nullptr;
  std::optional<checks::CheckedModule> checked;
  std::unique_ptr<Program> program;  // null if there is no PTX
  std::string problem, fix;          // why some of the PTX is missing
  bool for_newer_device = false;     // an H100 could not run it either
  std::uint32_t ptx_architecture = 0;
  std::vector<ptx::CubinKernel> compiled;  // if the image has machine code for this device
  std::vector<Symbol> symbols;
  bool started = false;  // since the last reset
  ModuleId id = 0;
};

struct LoadedKernel {
  const RegisteredName* registered = nullptr;
  LoadedModule* module = nullptr;
  const Kernel* code = nullptr;
  // The checks add a last parameter to `code` if there are limits. These two are without it.
  std::span<const Kernel::Parameter> parameters;
  std::uint32_t parameter_bytes = 0;
  std::span<const ptx::Limit> limits;
  std::uint32_t registers = 0, static_shared = 0, local_bytes = 0;
  std::uint32_t max_threads = 0;  // by its registers and its launch bounds
  std::atomic<std::uint32_t> max_dynamic_shared = 0;
  std::atomic<int> shared_carveout = -1;
  std::atomic<KernelId> id = 0;
};

// Loads registered device code when it is first used. Thread-safe.
class Modules {
 public:
  Modules(Executor& executor, Memory& memory) : executor_(executor), memory_(memory) {}

  // Null for what was never registered. They fail for code that was built for a newer device.
  LoadedKernel* kernel(const void* handle);
  std::optional<Allocation> symbol(const void* host);
  // Gives the host the addresses of the image's __managed__ variables.
  void bind_managed_variables(const RegisteredImage& image);

  // Publishes the kernel as it is now, and its module the first time.
  void announce(LoadedKernel& kernel);
  void reset();

  // For the executor, while it loads a module.
  Address allocate_variable(std::string_view name, VariableSpace space, std::size_t size, std::size_t alignment);

 private:
  LoadedModule& module_for(const RegisteredImage& image);
  void load(LoadedModule& module);
  void start(LoadedModule& module);
  std::optional<Allocation> variable(const RegisteredImage& image, const std::string& name);

  Executor& executor_;
  Memory& memory_;
  std::mutex mutex_;
  std::unordered_map<const RegisteredImage*, LoadedModule> modules_;
  std::unordered_map<const RegisteredName*, LoadedKernel> kernels_;
  LoadedModule* loading_ = nullptr;
};

}  // namespace cuvet::cpu
