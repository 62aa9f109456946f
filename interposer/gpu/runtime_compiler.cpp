#include "interposer/gpu/runtime_compiler.h"

#include <nvrtc.h>

#include <mutex>
#include <unordered_map>

#include "interposer/checks/code_cache.h"
#include "interposer/host/next_function.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"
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
  const checks::CodeCache on_disk{session_policy().cache_dir};
};

// The function of that name, as the object around `address` and the libraries that it needs define it.
template <typename Function>
Function function_near(const void* address, const char* name) {
  void* object = loaded_library(object_path(address).data());
  if (object == nullptr) return nullptr;
  const auto function = library_symbol<Function>(object, name);
  dlclose(object);
  return function;
}

// Empty if there is none, as with link-time optimisation.
std::string ptx_of(nvrtcProgram program, GetCubin real) {
  const auto* compiler = reinterpret_cast<const void*>(real);
  const auto get_size = function_near<decltype(&nvrtcGetPTXSize)>(compiler, "nvrtcGetPTXSize");
  const auto get_text = function_near<decltype(&nvrtcGetPTX)>(compiler, "nvrtcGetPTX");
  std::size_t size = 0;
  if (get_size == nullptr || get_text == nullptr || get_size(program, &size) != NVRTC_SUCCESS || size <= 1) return {};
  std::string text(size - 1, '\0');
  return get_text(program, text.data()) == NVRTC_SUCCESS ? text : "";
}

// A Python extension compiles for the script. CuPy compiles its own kernels the same way, and gives them its name.
bool is_users(std::string_view ptx, std::string_view caller) {
  if (!is_library_path(caller)) return true;
  return caller.find(".cpython-") != std::string_view::npos && ptx.find(".entry cupy") == std::string_view::npos;
}

nvrtcResult get_cubin(GetCubin real, const void* caller, nvrtcProgram program, char* cubin) {
  const nvrtcResult result = real(program, cubin);
  if (result != NVRTC_SUCCESS || session_policy().device != DeviceKind::Gpu) return result;
  const InsideCuvet inside;
  // A program that was compiled for a virtual architecture has no cubin, and leaves the buffer as it was.
  const auto get_size =
      function_near<decltype(&nvrtcGetCUBINSize)>(reinterpret_cast<const void*>(real), "nvrtcGetCUBINSize");
  std::size_t size = 0;
  if (get_size == nullptr || get_size(program, &size) != NVRTC_SUCCESS || size == 0) return result;
  std::string text = ptx_of(program, real);
  if (text.empty() || !is_users(text, object_path(caller))) return result;
  try {
    const ptx::Bytes image = ptx::open_image(cubin).main;
    auto& sources = immortal<Sources>();
    sources.on_disk.store(image, text);
    const std::lock_guard lock(sources.mutex);
    sources.by_cubin.emplace(image, std::move(text));
  } catch (const ptx::Error&) {
    // Loading it will fail in the same way, and say why.
    return result;
  }
  return result;
}

constinit std::atomic<GetCubin> looked_up = nullptr;

nvrtcResult get_cubin_looked_up(nvrtcProgram program, char* cubin) {
  return get_cubin(looked_up, __builtin_return_address(0), program, cubin);
}

}  // namespace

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

}  // namespace cuvet::gpu
