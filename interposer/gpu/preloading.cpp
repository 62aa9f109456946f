#include "interposer/gpu/preloading.h"

#include <utility>

#include "interposer/gpu/checked_kernel.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

struct Asked {
  std::mutex mutex;
  std::vector<std::weak_ptr<CheckedKernel>> kernels;
};
std::atomic<bool> any_asked;

void note_load(DriverCall& call, const void* handle) {
  for (const void* each : handles_of_own_kernel(handle)) {
    const Kernel* kernel = kernel_for_launch(each, caller_of(call));
    if (kernel == nullptr || kernel->checked == nullptr || !kernel->checked->is_new()) continue;
    auto& asked = immortal<Asked>();
    const std::lock_guard lock(asked.mutex);
    asked.kernels.push_back(kernel->checked);
    any_asked = true;
  }
}

// Only cudaFuncGetAttributes has a use for this one.
void note_question(DriverCall& call, int* /*answer*/, CUfunction_attribute attribute, const void* handle) {
  if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION) note_load(call, handle);
}

}  // namespace

void load_asked_kernels(CheckedContext& context, const Kernel& next) {
  if (!any_asked.load(std::memory_order_acquire)) return;
  // Held throughout, as no other thread's kernel may start waiting before these are loaded.
  auto& asked = immortal<Asked>();
  const std::lock_guard lock(asked.mutex);
  for (const std::weak_ptr<CheckedKernel>& each : std::exchange(asked.kernels, {})) {
    const std::shared_ptr<CheckedKernel> kernel = each.lock();
    if (kernel == nullptr) continue;
    const Kernel& original = kernel->original();
    const bool is_next = original.module == next.module && original.seen.name == next.seen.name;
    if (!is_next && kernel->is_new()) kernel->general_copy(context);
  }
  any_asked = false;
}

CUVET_HOOK(cuFuncGetAttribute, note_question)
CUVET_HOOK(cuKernelGetAttribute, note_question)
CUVET_HOOK_SINCE(cuFuncLoad, 12040, note_load)

}  // namespace cuvet::gpu
