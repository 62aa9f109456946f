#include "interposer/gpu/runtime_compiler.h"

#include <nvrtc.h>

#include <cstring>
#include <mutex>
#include <unordered_map>

#include "interposer/checks/code_cache.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"
#include "interposer/memory/host_memory.h"
#include "ptx/fatbin.h"
#include "ptx/module.h"

namespace cuvet::gpu {
namespace {

using GetCubin = decltype(&nvrtcGetCUBIN);
constexpr const char* kGetCubin = "nvrtcGetCUBIN";

// The cache on disk serves programs that keep their cubins from run to run, as CuPy does.
struct Sources {
  std::mutex mutex;
  std::unordered_map<std::string, std::string> by_cubin;
  std::unordered_map<CUlinkState, std::string> by_link;
  const checks::CodeCache on_disk{session_policy().cache_dir};
};

// The function of that name, as the object around `address` and the libraries that it needs define it.
template <typename Function>
Function function_near(const void* address, const char* name) {
  void* object = loaded_library(object_path(address));
  if (object == nullptr) return nullptr;
  const auto function = library_symbol<Function>(object, name);
  dlclose(object);
  return function;
}

// Empty unless there are both PTX and a cubin, which depends on the options.
std::string ptx_of(nvrtcProgram program, const void* compiler) {
  const auto size_from = [&](const char* name) {
    const auto get_size = function_near<decltype(&nvrtcGetPTXSize)>(compiler, name);
    std::size_t size = 0;
    return get_size != nullptr && get_size(program, &size) == NVRTC_SUCCESS ? size : 0;
  };
  const std::size_t size = size_from("nvrtcGetPTXSize");
  if (size == 0 || size_from("nvrtcGetCUBINSize") == 0) return {};
  std::string text(size - 1, '\0');
  const auto get_text = function_near<decltype(&nvrtcGetPTX)>(compiler, "nvrtcGetPTX");
  return get_text(program, text.data()) == NVRTC_SUCCESS ? text : "";
}

nvrtcResult get_cubin(GetCubin real, const void* caller, nvrtcProgram program, char* cubin) {
  const nvrtcResult result = real(program, cubin);
  if (result != NVRTC_SUCCESS || session_policy().device != DeviceKind::Gpu) return result;
  const InsideCuvet inside;
  remember_ptx(cubin, caller, [&] { return ptx_of(program, reinterpret_cast<const void*>(real)); });
  return result;
}

// Only a link of one PTX text can be stood in for by that text.
void add_input(CUlinkState link, const std::string& ptx) {
  auto& sources = immortal<Sources>();
  const std::lock_guard lock(sources.mutex);
  const auto [entry, is_first] = sources.by_link.try_emplace(link, ptx);
  if (!is_first) entry->second.clear();
}

void add_data(CUlinkState link, CUjitInputType type, const char* data, std::size_t size) {
  add_input(link, type == CU_JIT_INPUT_PTX ? std::string(data, strnlen(data, size)) : "");
}

void add_file(CUlinkState link, CUjitInputType type, const char* path) {
  add_input(link, type == CU_JIT_INPUT_PTX ? read_whole_file(path) : "");
}

std::string take_input(CUlinkState link) {
  auto& sources = immortal<Sources>();
  const std::lock_guard lock(sources.mutex);
  auto entry = sources.by_link.extract(link);
  return entry ? std::move(entry.mapped()) : "";
}

void complete_link(DriverCall& call, CUlinkState link, void** cubin) {
  remember_ptx(*cubin, reinterpret_cast<const void*>(call.return_address), [&] { return take_input(link); });
}

void destroy_link(CUlinkState link) { take_input(link); }

constinit std::atomic<GetCubin> looked_up = nullptr;

nvrtcResult get_cubin_looked_up(nvrtcProgram program, char* cubin) {
  return get_cubin(looked_up, __builtin_return_address(0), program, cubin);
}

}  // namespace

void remember_ptx(const void* cubin, const void* caller, const std::function<std::string()>& make_text) try {
  // A Python extension compiles for the script.
  const std::string_view path = object_path(caller);
  if (is_library_path(path) && !is_python_extension(path)) return;
  const ptx::Bytes image = ptx::open_image(cubin).main;
  if (ptx_behind(image)) return;
  std::string text = make_text();
  // CuPy compiles its own kernels the same way, and gives them its name.
  if (text.empty() || (is_library_path(path) && text.find(".entry cupy") != std::string::npos)) return;
  auto& sources = immortal<Sources>();
  sources.on_disk.store(image, text);
  const std::lock_guard lock(sources.mutex);
  sources.by_cubin.emplace(image, std::move(text));
} catch (const ptx::Error&) {
  // Loading it will fail in the same way, and say why.
  return;
}

std::optional<std::string> ptx_behind(std::string_view cubin) {
  if (ptx::image_kind(cubin) != ptx::ImageKind::Cubin) return std::nullopt;
  auto& sources = immortal<Sources>();
  const std::lock_guard lock(sources.mutex);
  const auto known = sources.by_cubin.find(std::string(cubin));
  return known != sources.by_cubin.end() ? known->second : sources.on_disk.find(cubin);
}

void* guard_compiler_function(std::string_view name, void* real) {
  if (name != kGetCubin || is_tool_code(reinterpret_cast<Address>(real))) return real;
  // One function cannot stand in for two versions of NVRTC, so a second is left alone.
  GetCubin first = nullptr;
  const auto function = reinterpret_cast<GetCubin>(real);
  const bool is_guarded = looked_up.compare_exchange_strong(first, function) || first == function;
  return is_guarded ? reinterpret_cast<void*>(get_cubin_looked_up) : real;
}

CUVET_EXPORT nvrtcResult hooked_get_cubin(nvrtcProgram, char*) __asm__("nvrtcGetCUBIN");
nvrtcResult hooked_get_cubin(nvrtcProgram program, char* cubin) {
  const void* caller = __builtin_return_address(0);
  auto real = library_symbol<GetCubin>(RTLD_NEXT, kGetCubin);
  // RTLD_NEXT does not reach what a plug-in has brought along.
  if (real == nullptr) real = function_near<GetCubin>(caller, kGetCubin);
  if (real == nullptr || real == hooked_get_cubin) return NVRTC_ERROR_INTERNAL_ERROR;
  return get_cubin(real, caller, program, cubin);
}

CUVET_HOOK(cuLinkAddData_v2, add_data)
CUVET_HOOK(cuLinkAddFile_v2, add_file)
CUVET_HOOK(cuLinkComplete, complete_link)
CUVET_HOOK(cuLinkDestroy, destroy_link)

}  // namespace cuvet::gpu
