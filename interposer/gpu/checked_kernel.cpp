#include "interposer/gpu/checked_kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "interposer/checks/fetched_gaps.h"
#include "interposer/gpu/checked_driver.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/originals.h"

namespace cuvet::gpu {
namespace {

std::atomic<std::uint64_t> attribute_changes = 1;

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

bool is_refused(const Kernel& kernel, const Launch& launch) {
  const std::uint64_t threads = std::uint64_t{launch.block.x} * launch.block.y * launch.block.z;
  return threads == 0 || threads > kernel.seen.max_threads;
}

}  // namespace

void CheckedKernel::report_unchecked(const Uncheckable& problem) {
  checks::note_byte_writes();
  if (kernel_.seen.status != KernelStatus::Checked || ran_unchecked_.exchange(true)) return;
  KernelSeen seen = kernel_.seen;
  seen.status = KernelStatus::Unchecked;
  seen.reason = problem.reason;
  seen.remedy = problem.remedy;
  cuvet_recorder()->add_kernel(std::move(seen));
}

void note_attribute_change() { attribute_changes.fetch_add(1, std::memory_order_release); }

CheckedKernel::Variant CheckedKernel::make_variant(const std::optional<ptx::Tailoring>& tailoring) const {
  Variant variant{tailoring, kernel_.seen.name};
  if (tailoring && is_shared_) variant.name += ptx::kTwinSuffix;
  try {
    variant.part = code_.part_for(kernel_.seen, tailoring);
    if (variant.part != nullptr) variant.limits = variant.part->limits_of(variant.name);
  } catch (const Uncheckable& problem) {
    variant.problem = std::make_shared<Uncheckable>(problem);
  }
  return variant;
}

CheckedKernel::Copy CheckedKernel::ready(Variant& variant, CheckedContext& context) {
  if (variant.part == nullptr) return {.problem = variant.problem};
  const auto [entry, is_new] = variant.loaded.try_emplace(context.id());
  Loaded& loaded = entry->second;
  if (is_new) {
    try {
      loaded.function = variant.part->function(context, variant.name);
      context.checks().name_kernel(variant.name, kernel_.seen.id);
      remember_original(*this, loaded.function, context);
    } catch (const Uncheckable& problem) {
      loaded.function = nullptr;
      loaded.problem = std::make_shared<Uncheckable>(problem);
    }
  }
  const std::uint64_t changes = attribute_changes.load(std::memory_order_acquire);
  if (loaded.function != nullptr && std::exchange(loaded.attributes_seen, changes) != changes) {
    copy_attributes(original_function(kernel_), loaded.function);
  }
  return {loaded.function, variant.limits.size(), loaded.problem};
}

CheckedKernel::Copy CheckedKernel::general_copy(CheckedContext& context) {
  const std::lock_guard lock(mutex_);
  return ready(*general_variant(), context);
}

CheckedKernel::Variant* CheckedKernel::general_variant() {
  if (!general_) general_ = make_variant({});
  return &*general_;
}

std::optional<CheckedKernel::Copy> CheckedKernel::if_loaded(Variant* variant, CheckedContext& context) {
  if (variant == nullptr || (variant->part != nullptr && !variant->loaded.contains(context.id()))) return std::nullopt;
  return ready(*variant, context);
}

std::optional<CheckedKernel::Copy> CheckedKernel::loaded_general_copy(CheckedContext& context) {
  const std::lock_guard lock(mutex_);
  return if_loaded(general_ ? &*general_ : nullptr, context);
}

CheckedKernel::Copy CheckedKernel::copy_to_run(CheckedContext& context, const Launch& launch, bool can_tailor,
                                               ptx::protocol::Bounds* limits) {
  std::optional<Copy> best = can_tailor ? loaded_tailored_copy(context, launch, limits) : loaded_general_copy(context);
  if (best) return std::move(*best);
  if (is_refused(kernel_, launch) || (kernel_.seen.status == KernelStatus::Filtered && !is_shared_)) return {};
  const auto load = [&] { return can_tailor ? tailored_copy(context, launch, limits) : general_copy(context); };
  std::optional<Copy> stand_in = loaded_general_copy(context);
  // The original does not see the variables of a shared part, so it cannot stand in, whatever the wait.
  if (is_shared_ && !stand_in) return load();
  // With something to fall back on it does not wait, and asks the device ever less.
  const bool may_wait = !stand_in && !ran_unchecked_;
  if (may_wait || std::has_single_bit(++busy_launches_)) {
    // If the original is not loaded either, the program would wait here as long as it takes.
    original_function(kernel_);
    {
      // First, or the device's state would be seconds old by the time of the load.
      const std::lock_guard lock(mutex_);
      can_tailor ? tailored_variant(context, launch, limits) : general_variant();
    }
    std::unique_lock loading =
        may_wait ? std::unique_lock(context.loading()) : std::unique_lock(context.loading(), std::try_to_lock);
    if (loading &&
        context.is_idle_within(may_wait ? kLongestWaitToLoad : std::chrono::seconds(0)).value_or(!stand_in)) {
      busy_launches_ = 0;
      Copy copy = load();
      copy.loading = std::move(loading);
      return copy;
    }
  }
  if (stand_in) return std::move(*stand_in);
  report_unchecked({fmt::format("the device stayed busy for {} seconds, and loading its checks would have had to wait",
                                kLongestWaitToLoad.count()),
                    "call cudaFuncGetAttributes for it just before the launch of the kernel that waits for it"});
  return {};
}

CheckedKernel::Variant* CheckedKernel::fitting(CheckedContext& context, const Launch& launch,
                                               ptx::protocol::Bounds* limits) {
  const std::array block = {launch.block.x, launch.block.y, launch.block.z};
  const auto found = std::find_if(tailored_.begin(), tailored_.end(), [&](const Variant& variant) {
    const bool has_shape = variant.tailoring->block == block || variant.tailoring->block[0] == 0;
    return has_shape && context.checks().work_out_limits(variant.limits, launch.arguments, limits);
  });
  return found != tailored_.end() ? &*found : nullptr;
}

std::optional<CheckedKernel::Copy> CheckedKernel::loaded_tailored_copy(CheckedContext& context, const Launch& launch,
                                                                       ptx::protocol::Bounds* limits) {
  const std::lock_guard lock(mutex_);
  return if_loaded(fitting(context, launch, limits), context);
}

CheckedKernel::Copy CheckedKernel::tailored_copy(CheckedContext& context, const Launch& launch,
                                                 ptx::protocol::Bounds* limits) {
  const std::lock_guard lock(mutex_);
  Variant* variant = tailored_variant(context, launch, limits);
  return variant != nullptr ? ready(*variant, context) : Copy{};
}

CheckedKernel::Variant* CheckedKernel::tailored_variant(CheckedContext& context, const Launch& launch,
                                                        ptx::protocol::Bounds* limits) {
  // Each takes a compilation. The one after these counts on nothing, and so fits every launch.
  constexpr std::size_t kMaxFitted = 3;
  const std::array block = {launch.block.x, launch.block.y, launch.block.z};
  Variant* variant = fitting(context, launch, limits);
  for (; variant == nullptr; variant = fitting(context, launch, limits)) {
    if (is_refused(kernel_, launch)) return nullptr;
    tailored_.push_back(make_variant(!is_shared_ && tailored_.size() < kMaxFitted
                                         ? ptx::Tailoring{block, context.checks().written_arguments(launch.arguments)}
                                         : ptx::Tailoring{}));
  }
  return variant;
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
