#include "interposer/gpu/checked_code.h"

#include <fmt/format.h>

#include "interposer/calls/error_names.h"
#include "interposer/checks/code_cache.h"
#include "interposer/gpu/driver.h"
#include "ptx/cubin.h"
#include "ptx/parser.h"

namespace cuvet::gpu {
namespace {

constinit std::mutex making_code;

std::uint32_t current_architecture() {
  const CUdevice device = current_device();
  int major = 0;
  int minor = 0;
  CUVET_DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  CUVET_DRIVER(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return major * 10 + minor;
}

void require(CUresult result, std::string_view step, std::string_view log = {}) {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
    throw Uncheckable{"its PTX is newer than the driver", "update the driver, or build with an older toolkit"};
  }
  const char* name = driver_error_name(result);
  const std::string_view detail = !log.empty()      ? log.substr(0, log.find('\n'))
                                  : name != nullptr ? name
                                                    : "unknown error";
  throw Uncheckable{fmt::format("the driver could not {} it with checks ({})", step, detail)};
}

// The linker needs a context, and the runtime asks for managed variables before it makes one.
class AnyContext {
 public:
  AnyContext() {
    CUcontext context = nullptr;
    CUVET_DRIVER(cuCtxGetCurrent)(&context);
    borrowed_ = context == nullptr && CUVET_DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS;
    if (borrowed_) CUVET_DRIVER(cuCtxPushCurrent)(context);
  }
  AnyContext(const AnyContext&) = delete;
  ~AnyContext() {
    if (!borrowed_) return;
    CUVET_DRIVER(cuCtxPopCurrent)(nullptr);
    CUVET_DRIVER(cuDevicePrimaryCtxRelease)(0);
  }

 private:
  bool borrowed_ = false;
};

std::string compile(const checks::Part& part, std::string device_runtime) {
  const AnyContext context;
  std::array<char, 1024> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS};
  std::array<void*, 3> values = {log.data(), reinterpret_cast<void*>(log.size() - 1),
                                 reinterpret_cast<void*>(std::uintptr_t{part.function_registers})};
  CUlinkState state = nullptr;
  require(CUVET_DRIVER(cuLinkCreate)(options.size(), options.data(), values.data(), &state), "compile");
  const std::unique_ptr<CUlinkState_st, CUresult (*)(CUlinkState)> owner(state, CUVET_DRIVER(cuLinkDestroy));
  for (const std::string& text : part.texts) {
    const CUresult result = CUVET_DRIVER(cuLinkAddData)(state, CU_JIT_INPUT_PTX, const_cast<char*>(text.c_str()),
                                                        text.size() + 1, nullptr, 1, &options.back(), &values.back());
    require(result, "compile", log.data());
  }
  if (!device_runtime.empty()) {
    require(CUVET_DRIVER(cuLinkAddData)(state, CU_JIT_INPUT_CUBIN, device_runtime.data(), device_runtime.size(),
                                        nullptr, 0, nullptr, nullptr),
            "link");
  }
  void* cubin = nullptr;
  std::size_t size = 0;
  const CUresult result = CUVET_DRIVER(cuLinkComplete)(state, &cubin, &size);
  require(result, "link", log.data());
  return {static_cast<const char*>(cubin), size};
}

std::string compile_cached(const checks::Part& part, const std::string& device_runtime) {
  int driver = 0;
  CUVET_DRIVER(cuDriverGetVersion)(&driver);
  const std::string source = fmt::format("{} {} {}\n{}{}", driver, current_architecture(), part.function_registers,
                                         fmt::join(part.texts, "\n"), device_runtime);
  const checks::CodeCache cache(cuvet_recorder()->policy().cache_dir);
  if (std::optional<std::string> cubin = cache.find(source)) return std::move(*cubin);
  std::string cubin = compile(part, device_runtime);
  cache.store(source, cubin);
  return cubin;
}

// It has the kernels behind cudaMemcpyAsync in device code.
bool is_device_runtime(const std::string& cubin) { return cubin.find("memcpy_3d_device") != std::string::npos; }

template <typename Make>
std::shared_ptr<LoadedPart> load(Make make_part, const std::string& device_runtime = {}) {
  try {
    return std::make_shared<LoadedPart>(make_part(), device_runtime);
  } catch (const std::exception& error) {
    throw Uncheckable{fmt::format("checks could not be added to it ({})", error.what())};
  }
}

}  // namespace

LoadedPart::LoadedPart(checks::Part part, const std::string& device_runtime) : recurses_(part.recurses) {
  const BesideCaptures beside;
  cubin_ = compile_cached(part, device_runtime);
  checks_ = std::move(part.checks);
  require(CUVET_DRIVER(cuLibraryLoadData)(&library_, cubin_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0), "load");
}

LoadedPart::~LoadedPart() { CUVET_DRIVER(cuLibraryUnload)(library_); }

std::span<const ptx::Limit> LoadedPart::limits_of(const std::string& kernel) const {
  for (const ptx::Checks::Function& function : checks_[0].functions) {
    if (function.name == kernel) return function.limits;
  }
  return {};
}

CUfunction LoadedPart::function(CheckedContext& context, const std::string& kernel) {
  const BesideCaptures beside;
  CUkernel handle = nullptr;
  CUfunction function = nullptr;
  require(CUVET_DRIVER(cuLibraryGetKernel)(&handle, library_, kernel.c_str()), "find");
  require(CUVET_DRIVER(cuKernelGetFunction)(&function, handle), "load");
  const auto address_of = [&](const std::string& variable) {
    CUdeviceptr address = 0;
    CUVET_DRIVER(cuLibraryGetGlobal)(&address, nullptr, library_, variable.c_str());
    return address;
  };
  const std::lock_guard lock(mutex_);
  if (!bound_contexts_.contains(context.id()) && !context.checks().bind(checks_, address_of)) {
    throw Uncheckable{"the device had no memory left for the checks' tables", "leave 64 MiB free"};
  }
  if (recurses_) context.deepen_stack();
  bound_contexts_.insert(context.id());
  return function;
}

CheckedCode& CheckedCode::of(Module& module) {
  {
    const std::lock_guard lock(making_code);
    if (module.checked == nullptr) module.checked = std::make_shared<CheckedCode>();
  }
  CheckedCode& code = *module.checked;
  std::call_once(code.read_, [&] { code.read(module); });
  return code;
}

void CheckedCode::read(const Module& module) try {
  const std::uint32_t architecture = current_architecture();
  const ptx::Image image = module.open();
  const ptx::Choice linked = ptx::choose(image.main, architecture);
  std::map<std::string, std::uint32_t> registers;
  if (linked.cubin) {
    for (const ptx::CubinKernel& kernel : ptx::cubin_kernels(linked.cubin->contents()))
      registers[kernel.name] = kernel.registers;
  }
  std::vector<ptx::Module> units;
  for (const ptx::Bytes unit : image.unlinked.empty() ? std::vector{image.main} : image.unlinked) {
    const ptx::Choice choice = ptx::choose(unit, architecture);
    if (choice.cubin && !image.unlinked.empty() && is_device_runtime(choice.cubin->contents())) {
      device_runtime_ = choice.cubin->contents();
      continue;
    }
    if (!choice.problem.empty()) {
      problem_ = {choice.problem, "compile it with " + choice.fix};
      return;
    }
    units.push_back(ptx::parse(choice.ptx->contents()));
  }
  parts_.emplace(cuvet_recorder()->policy(), std::move(units), std::move(registers));
} catch (const std::exception& error) {
  problem_ = {fmt::format("its module cannot be rewritten ({})", error.what())};
}

std::shared_ptr<LoadedPart> CheckedCode::shared_part() {
  std::call_once(shared_made_, [&] {
    try {
      if (parts_->needs_shared_part()) shared_ = load([&] { return parts_->shared_part(); }, device_runtime_);
    } catch (const Uncheckable& problem) {
      shared_problem_ = problem;
    }
  });
  return shared_;
}

void CheckedCode::expect_checkable(const std::string& kernel) {
  if (problem_) throw Uncheckable{problem_->reason, problem_->remedy};
  if (is_shared(kernel) && shared_part() == nullptr && shared_problem_)
    throw Uncheckable{shared_problem_->reason, shared_problem_->remedy};
}

std::shared_ptr<LoadedPart> CheckedCode::part_for(const KernelSeen& kernel,
                                                  const std::optional<ptx::Tailoring>& tailoring) {
  if (is_shared(kernel.name)) return shared_part();
  if (kernel.status == KernelStatus::Filtered) return nullptr;
  return load([&] { return parts_->own_part(kernel.name, kernel.registers, tailoring); });
}

CUlibrary CheckedCode::variables() { return !problem_ && shared_part() != nullptr ? shared_->library() : nullptr; }

}  // namespace cuvet::gpu
