#include "interposer/gpu/preloading.h"

#include <algorithm>
#include <map>

#include "interposer/gpu/checked_kernel.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

struct Asked {
  std::mutex mutex;
  std::multimap<std::uint64_t, std::weak_ptr<Kernel>> by_context;
};
std::atomic<bool> any_asked;

void note_load(DriverCall& call, const void* handle) {
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr) return;
  for (const std::shared_ptr<Kernel>& kernel : forms_of_own_kernel(handle)) {
    kernel_for_launch(kernel->handle, caller_of(call));
    if (kernel->checked == nullptr || kernel->checked->loaded_general_copy(*context)) continue;
    auto& asked = immortal<Asked>();
    const std::lock_guard lock(asked.mutex);
    asked.by_context.emplace(context->id(), kernel);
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
  std::vector<std::shared_ptr<Kernel>> kernels;
  while (const auto entry = asked.by_context.extract(context.id())) {
    if (std::shared_ptr<Kernel> kernel = entry.mapped().lock()) kernels.push_back(std::move(kernel));
  }
  const auto is_next = [&](const std::shared_ptr<Kernel>& kernel) {
    return kernel->module == next.module && kernel->seen.name == next.seen.name;
  };
  if (!std::all_of(kernels.begin(), kernels.end(), is_next) &&
      context.is_idle_within(kLongestWaitToLoad).value_or(true)) {
    for (const std::shared_ptr<Kernel>& kernel : kernels) kernel->checked->general_copy(context);
  }
  any_asked = !asked.by_context.empty();
}

CUVET_HOOK(cuFuncGetAttribute, note_question)
CUVET_HOOK(cuKernelGetAttribute, note_question)
CUVET_HOOK_SINCE(cuFuncLoad, 12040, note_load)

}  // namespace cuvet::gpu
