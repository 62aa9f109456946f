#include "interposer/cpu/device/modules.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "interposer/calls/recorder.h"
#include "interposer/cpu/device/failure.h"
#include "interposer/cpu/device/properties.h"
#include "ptx/demangle.h"
#include "ptx/parser.h"

namespace cuvet::cpu {
namespace {

// Where the driver would compile the PTX itself, the count cannot be known. This one forbids no launch.
constexpr std::uint32_t kAssumedRegisters = 32;

// The fatbins that hold an image's PTX.
std::vector<ptx::Bytes> units_of(const ptx::Image& image) {
  return image.unlinked.empty() ? std::vector{image.main} : image.unlinked;
}

bool has_ptx(ptx::Bytes fatbin) {
  const std::vector<ptx::Entry> all = ptx::entries(fatbin);
  return std::any_of(all.begin(), all.end(), [](const auto& entry) { return entry.kind == ptx::Entry::Kind::Ptx; });
}

[[noreturn]] void refuse_missing_code(const LoadedModule& module, const std::string& what) {
  if (module.problem.empty()) refuse(what + ", which is not in the program's PTX");
  refuse(what + ", because " + module.problem, "compile it with " + module.fix);
}

void set_defaults(LoadedKernel& kernel) {
  kernel.max_dynamic_shared = kLimits.shared_per_block - std::min(kernel.static_shared, kLimits.shared_per_block);
  kernel.shared_carveout = -1;
}

void set_parameters(LoadedKernel& kernel) {
  for (const ptx::Checks& unit : kernel.module->checked->checks) {
    for (const ptx::Checks::Function& function : unit.functions) {
      if (function.name == kernel.code->name && kernel.limits.empty()) kernel.limits = function.limits;
    }
  }
  const std::span all(kernel.code->parameters);
  kernel.parameters = all.first(all.size() - (kernel.limits.empty() ? 0 : 1));
  if (!kernel.parameters.empty())
    kernel.parameter_bytes = kernel.parameters.back().offset + kernel.parameters.back().size;
}

void set_resources(LoadedKernel& kernel) {
  const Kernel& code = *kernel.code;
  const std::vector<ptx::CubinKernel>& all = kernel.module->compiled;
  const auto compiled = std::find_if(all.begin(), all.end(), [&](const auto& k) { return k.name == code.name; });
  const bool known = compiled != all.end();
  kernel.registers = known ? compiled->registers : kAssumedRegisters;
  kernel.static_shared = known ? compiled->shared_bytes : code.static_shared_bytes;
  kernel.local_bytes = known ? compiled->local_bytes : code.local_bytes;
  kernel.max_threads = threads_allowed_by_registers(kernel.registers);
  if (code.max_threads != 0) kernel.max_threads = std::min(kernel.max_threads, code.max_threads);
  set_defaults(kernel);
}

void remember_initial_value(LoadedModule::Symbol& symbol) {
  const std::span bytes(symbol.memory.bytes, symbol.memory.size);
  const auto last = std::find_if(bytes.rbegin(), bytes.rend(), [](std::byte b) { return b != std::byte{}; });
  symbol.initial.assign(bytes.begin(), last.base());
}

}  // namespace

LoadedKernel* Modules::kernel(const void* handle) {
  const RegisteredName* registered = Registry::instance().kernel(handle);
  if (registered == nullptr) return nullptr;
  const std::lock_guard lock(mutex_);
  LoadedModule& module = module_for(*registered->image);
  LoadedKernel& kernel = kernels_[registered];
  if (kernel.code != nullptr) return &kernel;
  kernel.registered = registered;
  kernel.module = &module;
  kernel.code = module.program ? module.program->kernel(registered->name) : nullptr;
  if (kernel.code == nullptr) refuse_missing_code(module, "the kernel " + ptx::demangle(registered->name));
  set_parameters(kernel);
  set_resources(kernel);
  return &kernel;
}

std::optional<Allocation> Modules::symbol(const void* host) {
  if (const RegisteredName* registered = Registry::instance().variable(host)) {
    return variable(*registered->image, registered->name);
  }
  // The host names a __managed__ variable by its real address.
  const auto managed = memory_.find(address_of(host));
  const bool is_variable = managed && managed->family == Family::Module && managed->kind == MemoryKind::Managed;
  return is_variable && managed->address == address_of(host) ? managed : std::nullopt;
}

void Modules::bind_managed_variables(const RegisteredImage& image) {
  for (const auto& [pointer, name] : image.managed) {
    if (const auto memory = variable(image, name)) *pointer = reinterpret_cast<void*>(memory->address);
  }
}

std::optional<Allocation> Modules::variable(const RegisteredImage& image, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const LoadedModule& module = module_for(image);
  if (!module.program) refuse_missing_code(module, "code that uses the variable " + ptx::demangle(name));
  const Variable* found = module.program->variable(name);
  return found != nullptr ? memory_.find(found->address) : std::nullopt;
}

LoadedModule& Modules::module_for(const RegisteredImage& image) {
  LoadedModule& module = modules_[&image];
  if (module.image == nullptr) {
    module.image = &image;
    try {
      load(module);
    } catch (const std::runtime_error& error) {
      refuse(std::string("device code that it cannot load (") + error.what() + ")");
    }
  }
  require(!module.for_newer_device, cudaErrorNoKernelImageForDevice);
  if (module.program && !std::exchange(module.started, true)) start(module);
  return module;
}

void Modules::start(LoadedModule& module) {
  for (const auto& [name, memory, initial] : module.symbols) {
    if (name.starts_with("__cuvet")) continue;
    cuvet_recorder()->add_symbol(name, memory.address, memory.size, memory.kind == MemoryKind::Managed);
  }
  const bool bound = memory_.checks().bind(module.checked->checks, [&](const std::string& name) {
    const Variable* variable = module.program->variable(name);
    return variable != nullptr ? variable->address : 0;
  });
  if (!bound) refuse("device code for whose checks there is no memory");
}

void Modules::load(LoadedModule& module) {
  const ptx::Image image = ptx::open_image(module.image->wrapper);
  const std::optional<ptx::Entry> cubin = ptx::choose(image.main, kLimits.architecture).cubin;
  if (cubin) module.compiled = ptx::cubin_kernels(cubin->contents());
  std::vector<ptx::Module> parsed;
  for (const ptx::Bytes unit : units_of(image)) {
    const ptx::Choice choice = ptx::choose(unit, kLimits.architecture);
    if (choice.ptx) {
      parsed.push_back(ptx::parse(choice.ptx->contents()));
      if (module.ptx_architecture == 0) module.ptx_architecture = choice.ptx->architecture.sm;
    } else {
      module.problem = choice.problem;
      module.fix = choice.fix;
    }
  }
  module.for_newer_device = parsed.empty() && !cubin && has_ptx(image.main);
  if (parsed.empty()) return;
  loading_ = &module;
  module.checked.emplace(cuvet_recorder()->policy(), std::move(parsed), ptx::Tailoring{});
  module.program = executor_.load(module.checked->units);
  for (LoadedModule::Symbol& symbol : module.symbols) remember_initial_value(symbol);
}

Address Modules::allocate_variable(std::string_view name, VariableSpace space, std::size_t size,
                                   std::size_t alignment) {
  const MemoryKind kind = space == VariableSpace::Managed ? MemoryKind::Managed : MemoryKind::Symbol;
  const Allocation memory =
      memory_.allocate({.size = std::max<std::size_t>(size, 1), .kind = kind, .family = Family::Module}, alignment);
  std::memset(memory.bytes, 0, memory.size);
  loading_->symbols.push_back({std::string(name), memory});
  return memory.address;
}

void Modules::announce(LoadedKernel& kernel) {
  const std::lock_guard lock(mutex_);
  LoadedModule& module = *kernel.module;
  if (module.id == 0) {
    ModuleSeen seen;
    for (const ptx::Bytes unit : units_of(ptx::open_image(module.image->wrapper))) {
      seen.images.emplace_back(unit.begin(), unit.end());
    }
    module.id = cuvet_recorder()->add_module(std::move(seen));
  }
  const bool selected = checks::is_selected(cuvet_recorder()->policy(), kernel.code->name);
  KernelSeen seen{.id = kernel.id,
                  .module = module.id,
                  .name = kernel.code->name,
                  .registers = kernel.registers,
                  .max_threads = kernel.max_threads,
                  .static_shared = kernel.static_shared,
                  .max_dynamic_shared = kernel.max_dynamic_shared,
                  .status = selected ? KernelStatus::Checked : KernelStatus::Filtered};
  for (const auto& [offset, size] : kernel.parameters) seen.parameters.push_back({offset, size});
  const KernelId id = cuvet_recorder()->add_kernel(std::move(seen));
  if (kernel.id == 0) memory_.checks().name_kernel(kernel.code->name, id);
  kernel.id = id;
}

void Modules::reset() {
  const std::lock_guard lock(mutex_);
  for (auto& [image, module] : modules_) {
    module.started = false;
    for (const auto& [name, memory, initial] : module.symbols) {
      std::fill(std::copy(initial.begin(), initial.end(), memory.bytes), memory.bytes + memory.size, std::byte{});
    }
  }
  for (auto& [registered, kernel] : kernels_) {
    set_defaults(kernel);
    kernel.id = 0;
  }
}

}  // namespace cuvet::cpu
