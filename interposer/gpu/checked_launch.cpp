#include "interposer/gpu/checked_launch.h"

#include <unordered_map>
#include <utility>

#include "interposer/calls/resolver.h"
#include "interposer/gpu/checked_code.h"
#include "interposer/gpu/checked_driver.h"
#include "interposer/gpu/checked_memory.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {

// A kernel's checked copies. Those tailored to a launch are quicker; a graph needs the general one, which looks its
// bounds up each time that it runs.
class CheckedKernel {
 public:
  struct Copy {
    CUfunction function = nullptr;  // null if the original is to run
    bool takes_limits = false;
  };

  CheckedKernel(const Kernel& kernel, CheckedCode& code) : kernel_(kernel), code_(code) {}

  bool is_shared() const { return code_.is_shared(kernel_.seen.name); }
  Copy general_copy(CheckedContext& context);
  // Fills in `limits`, if the copy takes any.
  Copy tailored_copy(CheckedContext& context, const Launch& launch, ptx::protocol::Bounds* limits);

 private:
  struct Loaded {
    CUfunction function = nullptr;
    std::uint64_t attributes_seen = 0;
  };
  struct Variant {
    std::optional<ptx::Tailoring> tailoring;
    std::shared_ptr<LoadedPart> part;  // null if the original is to run
    std::span<const ptx::Limit> limits;
    std::map<std::uint64_t, Loaded> loaded;  // by context
  };

  Variant make_variant(const std::optional<ptx::Tailoring>& tailoring) const;
  Copy ready(Variant& variant, CheckedContext& context) const;

  const Kernel& kernel_;
  CheckedCode& code_;
  std::mutex mutex_;
  std::optional<Variant> general_;
  std::vector<Variant> tailored_;
};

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

void report_unchecked(const Kernel& kernel, const Uncheckable& problem) {
  KernelSeen seen = kernel.seen;
  if (seen.status != KernelStatus::Checked) return;
  seen.status = KernelStatus::Unchecked;
  seen.reason = problem.reason;
  seen.remedy = problem.remedy;
  cuvet_recorder()->add_kernel(std::move(seen));
}

// Where a launch function has the kernel and the pointers to its arguments.
struct Places {
  std::size_t function, values;
};

CUresult launch_directly(const DriverCall& call, const Launch& launch, CheckedContext& context) {
  const Places places = call.hook.name == "cuLaunchKernelEx" ? Places{1, 2} : Places{0, 9};
  auto* const* given = call.argument<void* const*>(places.values);
  CheckedKernel& kernel = *call.kernel->checked;
  std::array<ptx::protocol::Bounds, ptx::kMaxLimits> limits;
  const bool can_tailor = given != nullptr && !call.record->captured && !kernel.is_shared();
  const CheckedKernel::Copy copy =
      can_tailor ? kernel.tailored_copy(context, launch, limits.data()) : kernel.general_copy(context);
  if (copy.function == nullptr) return call.forward();

  DriverCall swapped{call.hook, call.arguments};
  swapped.arguments[places.function] = reinterpret_cast<RawArgument>(copy.function);
  std::vector<void*> values;
  if (copy.takes_limits) {
    values.reserve(call.kernel->seen.parameters.size() + 1);
    values.assign(given, given + call.kernel->seen.parameters.size());
    values.push_back(limits.data());
    swapped.arguments[places.values] = reinterpret_cast<RawArgument>(values.data());
  }
  const CUresult result = forward_making_room(swapped);
  // The original does not see the variables of a shared part, so it cannot stand in for one.
  if (result == CUDA_SUCCESS || call.record->captured || kernel.is_shared()) {
    return result;
  }
  const CUresult original = call.forward();
  if (original == CUDA_SUCCESS) {
    report_unchecked(*call.kernel, {"with checks it does not fit this launch"});
  }
  return original;
}

// The parameters are the call's last argument.
std::size_t node_argument(const DriverHook& hook) {
  if (hook.name == "cuGraphAddKernelNode") return 4;
  if (hook.name == "cuGraphAddNode") return hook.name == hook.symbol ? 4 : 5;
  return hook.name.starts_with("cuGraphExec") ? 2 : 1;
}

CUresult set_node(const DriverCall& call, CheckedContext& context) {
  const CheckedKernel::Copy copy = call.kernel->checked->general_copy(context);
  if (copy.function == nullptr) return call.forward();
  const std::size_t index = node_argument(call.hook);
  DriverCall swapped{call.hook, call.arguments};
  const auto forward = [&](auto& parameters, auto& kernel) {
    kernel.func = copy.function;
    kernel.kern = nullptr;
    swapped.arguments[index] = reinterpret_cast<RawArgument>(&parameters);
    return swapped.forward();
  };
  if (call.hook.name.find("Kernel") != std::string_view::npos) {
    CUDA_KERNEL_NODE_PARAMS parameters = *call.argument<const CUDA_KERNEL_NODE_PARAMS*>(index);
    return forward(parameters, parameters);
  }
  CUgraphNodeParams parameters = *call.argument<const CUgraphNodeParams*>(index);
  return forward(parameters, parameters.kernel);
}

CUresult get_node(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS) return result;
  auto& parameters = *call.argument<CUDA_KERNEL_NODE_PARAMS*>(1);
  Originals& originals = immortal<Originals>();
  const std::lock_guard lock(originals.mutex);
  if (const auto found = originals.handles.find(parameters.func); found != originals.handles.end()) {
    std::tie(parameters.func, parameters.kern) = found->second;
  }
  return result;
}

// Leaves the handle that answered in the call's arguments, where the hook asks again.
CUresult get_variable(DriverCall& call) {
  const std::shared_ptr<Module> module = module_of(call.argument<const void*>(2));
  CUlibrary library = module != nullptr && !module->library_code ? CheckedCode::of(*module).variables() : nullptr;
  if (library == nullptr) return call.forward();
  CUmodule loaded = nullptr;
  if (call.hook.name == "cuModuleGetGlobal") CUVET_DRIVER(cuLibraryGetModule)(&loaded, library);
  const RawArgument original =
      std::exchange(call.arguments[2],
                    loaded != nullptr ? reinterpret_cast<RawArgument>(loaded) : reinterpret_cast<RawArgument>(library));
  if (call.forward() == CUDA_SUCCESS) return CUDA_SUCCESS;
  // A variable that the linker has dropped is one that no kernel uses, and the original serves.
  call.arguments[2] = original;
  return call.forward();
}

}  // namespace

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

CUresult run_launch(DriverCall& call, const Launch& launch) {
  const Kernel* kernel = call.kernel;
  if (kernel == nullptr) return forward_making_room(call);
  const bool from_script = kernel->module != nullptr && kernel->module->from_script;
  if (kernel->seen.status == KernelStatus::Library && !from_script) return forward_making_room(call);
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr) return call.forward();
  if (kernel->seen.status == KernelStatus::Unchecked || kernel->seen.status == KernelStatus::Library) {
    context->checks().watch_red_zones(launch.kernel, words_in(launch.arguments));
  }
  if (kernel->checked == nullptr) return forward_making_room(call);
  context->forget_reached();
  context->checks().prepare_launch(launch.kernel);
  return call.hook.name.starts_with("cuLaunch") ? launch_directly(call, launch, *context) : set_node(call, *context);
}

std::optional<CUresult> run_code_query(DriverCall& call) {
  const std::string_view name = call.hook.name;
  if (name == "cuGraphKernelNodeGetParams") return get_node(call);
  if (name == "cuLibraryGetGlobal" || name == "cuLibraryGetManaged" || name == "cuModuleGetGlobal")
    return get_variable(call);
  if (name != "cuFuncSetAttribute" && name != "cuKernelSetAttribute") return std::nullopt;
  const CUresult result = call.forward();
  attribute_changes.fetch_add(1, std::memory_order_release);
  return result;
}

CUVET_HOOK(cuGraphKernelNodeGetParams_v2, pass_through)
CUVET_HOOK(cuFuncSetAttribute, pass_through)
CUVET_HOOK(cuKernelSetAttribute, pass_through)

}  // namespace cuvet::gpu
