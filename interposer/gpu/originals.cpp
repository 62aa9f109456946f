#include "interposer/gpu/originals.h"

#include <unordered_map>

#include "interposer/gpu/driver.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

// What a checked function stands for.
struct Original {
  CUfunction function = nullptr;
  CUkernel handle = nullptr;
  std::weak_ptr<CheckedKernel> kernel;
  std::uint64_t context = 0;
};

struct Originals {
  std::mutex mutex;
  std::unordered_map<CUfunction, Original> by_copy;
};

std::optional<Original> original_of(CUfunction copy) {
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  const auto found = originals.by_copy.find(copy);
  // The driver uses the address of an unloaded function again.
  return found != originals.by_copy.end() && !found->second.kernel.expired() ? std::optional(found->second)
                                                                             : std::nullopt;
}

}  // namespace

CUfunction original_function(const Kernel& kernel) {
  auto* function = static_cast<CUfunction>(const_cast<void*>(kernel.handle));
  if (kernel.is_kernel_handle) CUVET_DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(function));
  return function;
}

void remember_original(CheckedKernel& checked, CUfunction copy, const CheckedContext& context) {
  const Kernel& kernel = checked.original();
  auto* const handle =
      static_cast<CUkernel>(const_cast<void*>(kernel.is_kernel_handle ? kernel.handle : kernel.parent));
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  originals.by_copy[copy] = {original_function(kernel), handle, checked.weak_from_this(), context.id()};
}

bool any_copy_loaded() {
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  return !originals.by_copy.empty();
}

std::shared_ptr<CheckedKernel> kernel_of_copy(CUfunction function, const CheckedContext& context) {
  const std::optional<Original> original = original_of(function);
  return original && original->context == context.id() ? original->kernel.lock() : nullptr;
}

void show_original(CUDA_KERNEL_NODE_PARAMS& node) {
  if (const std::optional<Original> original = original_of(node.func)) {
    node.func = original->function;
    node.kern = original->handle;
  }
}

}  // namespace cuvet::gpu
