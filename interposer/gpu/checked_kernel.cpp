#include "interposer/gpu/checked_kernel.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "interposer/gpu/checked_driver.h"
#include "interposer/gpu/driver.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

std::atomic<std::uint64_t> attribute_changes = 1;

// The program's handle for each checked function in a graph.
struct Originals {
  std::mutex mutex;
  std::unordered_map<CUfunction, std::pair<CUfunction, CUkernel>> handles;
};

CUfunction original_function(const Kernel& kernel) {
  auto* function = static_cast<CUfunction>(const_cast<void*>(kernel.handle));
  if (kernel.is_kernel_handle) CUVET_DRIVER(cuKernelGetFunction)(&function, reinterpret_cast<CUkernel>(function));
  return function;
}

void remember_original(const Kernel& kernel, CUfunction checked) {
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  originals.handles[checked] = {original_function(kernel), kernel.is_kernel_handle
                                                               ? static_cast<CUkernel>(const_cast<void*>(kernel.handle))
                                                               : nullptr};
}

void copy_attributes(CUfunction from, CUfunction to) {
  for (const CUfunction_attribute attribute :
       {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
    int wanted = 0;
    int present = 0;
    CUVET_DRIVER(cuFuncGetAttribute)(&wanted, attribute, from);
    CUVET_DRIVER(cuFuncGetAttribute)(&present, attribute, to);
    if (wanted != present) CUVET_DRIVER(cuFuncSetAttribute)(to, attribute, wanted);
  }
}

}  // namespace

void report_unchecked(const Kernel& kernel, const Uncheckable& problem) {
  KernelSeen seen = kernel.seen;
  if (seen.status != KernelStatus::Checked) return;
  seen.status = KernelStatus::Unchecked;
  seen.reason = problem.reason;
  seen.remedy = problem.remedy;
  cuvet_recorder()->add_kernel(std::move(seen));
}

void note_attribute_change() { attribute_changes.fetch_add(1, std::memory_order_release); }

void show_original(CUDA_KERNEL_NODE_PARAMS& node) {
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  if (const auto found = originals.handles.find(node.func); found != originals.handles.end())
    std::tie(node.func, node.kern) = found->second;
}

CheckedKernel::Variant CheckedKernel::make_variant(const std::optional<ptx::Tailoring>& tailoring) const {
  Variant variant{tailoring};
  try {
    variant.part = code_.part_for(kernel_.seen, tailoring);
    if (variant.part != nullptr) variant.limits = variant.part->limits_of(kernel_.seen.name);
  } catch (const Uncheckable& problem) {
    report_unchecked(kernel_, problem);
  }
  return variant;
}

CheckedKernel::Copy CheckedKernel::ready(Variant& variant, CheckedContext& context) const {
  if (variant.part == nullptr) return {};
  const auto [entry, is_new] = variant.loaded.try_emplace(context.id());
  Loaded& loaded = entry->second;
  if (is_new) {
    try {
      loaded.function = variant.part->function(context, kernel_.seen.name);
      context.checks().name_kernel(kernel_.seen.name, kernel_.seen.id);
      remember_original(kernel_, loaded.function);
    } catch (const Uncheckable& problem) {
      report_unchecked(kernel_, problem);
    }
  }
  const std::uint64_t changes = attribute_changes.load(std::memory_order_acquire);
  if (loaded.function != nullptr && std::exchange(loaded.attributes_seen, changes) != changes) {
    copy_attributes(original_function(kernel_), loaded.function);
  }
  return {loaded.function, !variant.limits.empty()};
}

CheckedKernel::Copy CheckedKernel::general_copy(CheckedContext& context) {
  const std::lock_guard lock(mutex_);
  if (!general_) general_ = make_variant({});
  return ready(*general_, context);
}

CheckedKernel::Copy CheckedKernel::tailored_copy(CheckedContext& context, const Launch& launch,
                                                 ptx::protocol::Bounds* limits) {
  // Each takes a compilation. The one after these counts on nothing, and so fits every launch.
  constexpr std::size_t kMaxFitted = 3;
  const std::array block = {launch.block.x, launch.block.y, launch.block.z};
  const auto fits = [&](const Variant& variant) {
    const bool has_shape = variant.tailoring->block == block || variant.tailoring->block[0] == 0;
    return has_shape && context.checks().work_out_limits(variant.limits, launch.arguments, limits);
  };
  const std::lock_guard lock(mutex_);
  auto variant = std::find_if(tailored_.begin(), tailored_.end(), fits);
  for (; variant == tailored_.end(); variant = std::find_if(tailored_.begin(), tailored_.end(), fits)) {
    // The original refuses such a launch.
    const std::uint64_t threads = std::uint64_t{block[0]} * block[1] * block[2];
    if (threads == 0 || threads > kernel_.seen.max_threads) return {};
    tailored_.push_back(make_variant(tailored_.size() < kMaxFitted
                                         ? ptx::Tailoring{block, context.checks().written_arguments(launch.arguments)}
                                         : ptx::Tailoring{}));
  }
  return ready(*variant, context);
}

void add_checks(Kernel& kernel) {
  KernelSeen& seen = kernel.seen;
  if (seen.status == KernelStatus::Library) return;
  try {
    if (kernel.module == nullptr) throw Uncheckable{"cuvet did not see its module being loaded"};
    CheckedCode& code = CheckedCode::of(*kernel.module);
    code.expect_checkable(seen.name);
    kernel.checked = std::make_shared<CheckedKernel>(kernel, code);
    seen.status = KernelStatus::Checked;
  } catch (const Uncheckable& problem) {
    seen.reason = problem.reason;
    seen.remedy = problem.remedy;
  }
  if (!checks::is_selected(cuvet_recorder()->policy(), seen.name)) seen.status = KernelStatus::Filtered;
}

}  // namespace cuvet::gpu
