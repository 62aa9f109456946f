// Hands out our hooks to programs that look the driver's functions up by name, as the CUDA runtime does.

#include <cstring>

#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/runtime_compiler.h"
#include "interposer/gpu/runtime_linker.h"
#include "interposer/gpu/tracing.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

extern "C" cuvet::gpu::DriverHook* const __start_cuvet_hooks[];
extern "C" cuvet::gpu::DriverHook* const __stop_cuvet_hooks[];

namespace cuvet::gpu {
namespace {

// Null unless this library exports the name.
void* own_function(const char* name) {
  static void* const self = loaded_library(object_path(reinterpret_cast<void*>(own_function)));
  void* function = libc_dlsym()(self, name);
  dlerror();
  return function;
}

// A name stands for several functions, by version and default stream. Asking the driver again tells them apart.
void substitute(const char* symbol, void*& function) {
  const std::string_view name = symbol;
  if (function == nullptr || session_policy().device != DeviceKind::Gpu) return;
  const auto look_up = [&](int version, bool per_thread) {
    void* found = nullptr;
    CUVET_DRIVER(cuGetProcAddress)
    (symbol, &found, version,
     per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    return found;
  };
  if (name == "cuGetProcAddress") {
    function = own_function(function == look_up(12000, false) ? "cuGetProcAddress_v2" : "cuGetProcAddress");
    return;
  }
  for (DriverHook* hook : all_hooks()) {
    if (hook->name == name && function == look_up(hook->version, hook->per_thread)) {
      hook->real = function;
      function = own_function(hook->symbol);
      return;
    }
  }
}

template <typename... Rest>
CUresult get_proc_address(const char* real_symbol, const void* caller, const char* name, void** function,
                          Rest... rest) {
  const InsideCuvet inside;
  const auto real = reinterpret_cast<CUresult (*)(const char*, void**, Rest...)>(driver_symbol(real_symbol));
  if (real == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  const CUresult result = real(name, function, rest...);
  if (result == CUDA_SUCCESS && !is_tool_code(reinterpret_cast<Address>(caller))) substitute(name, *function);
  return result;
}

void* find_cuda_symbol(void* library, const char* name) {
  const InsideCuvet inside;
  void* const ours = own_function(name);
  void* const from_driver = ours != nullptr ? driver_symbol(name) : nullptr;
  // Last, so that dlerror tells of this look-up.
  void* const found = libc_dlsym()(library, name);
  if (found == nullptr || ours == nullptr) return found;
  return found == from_driver ? ours : guard_compiler_function(name, guard_cupti_function(name, found));
}

void* find_linker_symbol(void* library, const char* name) {
  const InsideCuvet inside;
  void* const found = libc_dlsym()(library, name);
  return found != nullptr ? guard_linker_function(name, found) : nullptr;
}

}  // namespace

std::span<DriverHook* const> all_hooks() { return {__start_cuvet_hooks, __stop_cuvet_hooks}; }

CUVET_EXPORT CUresult hooked_get_proc_address(const char*, void**, int, cuuint64_t) __asm__("cuGetProcAddress");
CUresult hooked_get_proc_address(const char* name, void** function, int version, cuuint64_t flags) {
  return get_proc_address("cuGetProcAddress", __builtin_return_address(0), name, function, version, flags);
}

CUVET_EXPORT CUresult hooked_get_proc_address_v2(const char*, void**, int, cuuint64_t,
                                                 void*) __asm__("cuGetProcAddress_v2");
CUresult hooked_get_proc_address_v2(const char* name, void** function, int version, cuuint64_t flags, void* status) {
  return get_proc_address("cuGetProcAddress_v2", __builtin_return_address(0), name, function, version, flags, status);
}

// The function that is to answer a call of dlsym.
extern "C" [[gnu::used]] void* cuvet_choose_dlsym(void* library, const char* name, const void* caller) {
  void* (*chosen)(void*, const char*) = nullptr;
  if (std::strncmp(name, "cu", 2) == 0 || std::strncmp(name, "nvrtc", 5) == 0) {
    if (library != RTLD_DEFAULT) chosen = find_cuda_symbol;
  } else if (is_watched_linker_function(name)) {
    // What is not among the global symbols may be among the caller's own, which only a jump finds.
    if (library != RTLD_DEFAULT || libc_dlsym()(library, name) != nullptr) chosen = find_linker_symbol;
  }
  const bool ours = chosen != nullptr && library != RTLD_NEXT && session_policy().device == DeviceKind::Gpu &&
                    !is_tool_code(reinterpret_cast<Address>(caller));
  return reinterpret_cast<void*>(ours ? chosen : libc_dlsym());
}

// dlsym searches from the object that it returns to, so the hook must jump to it and leave no frame of its own.
__asm__(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rdx
  .cfi_adjust_cfa_offset 8
  call cuvet_choose_dlsym
  pop %rdx
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

}  // namespace cuvet::gpu
