#include "interposer/gpu/checked_launch.h"

#include <utility>

#include "interposer/checks/fetched_gaps.h"
#include "interposer/gpu/checked_kernel.h"
#include "interposer/gpu/checked_memory.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/library_operands.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/gpu/originals.h"
#include "interposer/gpu/preloading.h"

namespace cuvet::gpu {
namespace {

// Where a launch function has the kernel and the pointers to its arguments.
struct Places {
  std::size_t function, values;
};

std::span<const Word> argument_words() {
  const auto* launch = recorded_operation<Launch>();
  return launch != nullptr ? launch->words : std::span<const Word>();
}

// A replayed graph may want it, and then a load would add a wait.
void load_tailored_copy(CheckedKernel& kernel, const Launch& launch, CheckedContext& context) {
  std::array<ptx::protocol::Bounds, ptx::kMaxLimits> limits;
  if (kernel.can_be_tailored()) kernel.tailored_copy(context, launch, limits.data());
}

CUresult run_original(const DriverCall& call, const CheckedKernel::Copy& missing) {
  if (missing.problem != nullptr) call.kernel->checked->report_unchecked(*missing.problem);
  return call.forward();
}

// The driver takes the context of the stream then.
CUresult run_without_context(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result == CUDA_SUCCESS && call.kernel->checked != nullptr)
    call.kernel->checked->report_unchecked({"its thread had no current context", "call cuCtxSetCurrent first"});
  return result;
}

CUresult launch_directly(const DriverCall& call, const Launch& launch, CheckedContext& context) {
  const Places places = call.hook.name == "cuLaunchKernelEx" ? Places{1, 2} : Places{0, 9};
  auto* const* given = call.argument<void* const*>(places.values);
  CheckedKernel& kernel = *call.kernel->checked;
  std::array<ptx::protocol::Bounds, ptx::kMaxLimits> limits;
  const bool can_tailor = given != nullptr && kernel.can_be_tailored();
  const CheckedKernel::Copy copy = call.record->captured
                                       ? kernel.general_copy(context)
                                       : kernel.copy_to_run(context, launch, can_tailor, limits.data());
  if (copy.function == nullptr) return run_original(call, copy);

  DriverCall swapped{call.hook, call.arguments};
  swapped.arguments[places.function] = reinterpret_cast<RawArgument>(copy.function);
  std::vector<void*> values;
  if (copy.limit_count != 0) {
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
    kernel.report_unchecked({"with checks it does not fit this launch"});
  }
  return original;
}

CUresult set_node(const DriverCall& call, CheckedContext& context) {
  const CheckedKernel::Copy copy = call.kernel->checked->general_copy(context);
  if (copy.function == nullptr) return run_original(call, copy);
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
  if (result == CUDA_SUCCESS) show_original(*call.argument<CUDA_KERNEL_NODE_PARAMS*>(1));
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

std::size_t node_argument(const DriverHook& hook) {
  if (hook.name == "cuGraphAddKernelNode") return 4;
  if (hook.name == "cuGraphAddNode") return hook.name == hook.symbol ? 4 : 5;
  return hook.name.starts_with("cuGraphExec") ? 2 : 1;
}

CUresult run_launch(DriverCall& call, const Launch& launch) {
  const Kernel* kernel = call.kernel;
  if (kernel == nullptr) return forward_making_room(call);
  if (kernel->seen.status != KernelStatus::Checked && !kernel->is_numerical) checks::note_byte_writes();
  const bool from_script = kernel->module != nullptr && kernel->module->from_script;
  if (kernel->seen.status == KernelStatus::Library && !from_script && !kernel->is_numerical)
    return forward_making_room(call);
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr) return run_without_context(call);
  if (kernel->is_numerical) {
    clear_operands(*context, call, argument_words());
  } else if (kernel->seen.status == KernelStatus::Unchecked || kernel->seen.status == KernelStatus::Library) {
    context->checks().watch_red_zones(launch.kernel, argument_words());
  }
  if (kernel->checked == nullptr) return forward_making_room(call);
  load_asked_kernels(*context, *kernel);
  context->forget_reached();
  context->checks().prepare_launch(launch.kernel);
  if (call.record->captured && !call.hook.name.starts_with("cuGraphExec"))
    load_tailored_copy(*kernel->checked, launch, *context);
  return call.hook.name.starts_with("cuLaunch") ? launch_directly(call, launch, *context) : set_node(call, *context);
}

std::optional<CUresult> run_code_query(DriverCall& call) {
  const std::string_view name = call.hook.name;
  if (name == "cuGraphKernelNodeGetParams") return get_node(call);
  if (name == "cuLibraryGetGlobal" || name == "cuLibraryGetManaged" || name == "cuModuleGetGlobal")
    return get_variable(call);
  if (name != "cuFuncSetAttribute" && name != "cuKernelSetAttribute") return std::nullopt;
  const CUresult result = call.forward();
  note_attribute_change();
  return result;
}

CUVET_HOOK(cuGraphKernelNodeGetParams_v2, pass_through)
CUVET_HOOK(cuFuncSetAttribute, pass_through)
CUVET_HOOK(cuKernelSetAttribute, pass_through)

}  // namespace cuvet::gpu
