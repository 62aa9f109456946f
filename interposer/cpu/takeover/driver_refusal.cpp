// This library has the driver's name, and each of the driver's functions here ends the run. Every way to CUDA that was
// not taken over comes to one of them: the driver API, a vendor's library, a stripped runtime, a runtime call that the
// CPU device lacks. The stack tells which it was.

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "interposer/cpu/api/entries.h"
#include "interposer/cpu/takeover/elf_file.h"

namespace cuvet::cpu {
namespace {

struct Frame {
  std::string object;  // its file name
  std::string function;
  bool stripped = false;
  bool imports_call = false;
};

// Innermost first, without cuvet's own.
std::vector<Frame> callers_of(std::string_view call) {
  std::array<void*, 64> addresses{};
  const int count = backtrace(addresses.data(), addresses.size());
  std::vector<Frame> frames;
  for (void* address : std::span(addresses).first(count)) {
    Dl_info info;
    link_map* object = nullptr;
    if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) continue;
    const std::string name = *object->l_name != '\0' ? basename(object->l_name) : program_invocation_short_name;
    if (name.starts_with("libcuvet") || name.starts_with("libasan")) continue;
    const ElfFile file(object->l_name, object->l_addr);
    frames.push_back({name, std::string(file.function_at(reinterpret_cast<std::uintptr_t>(address) - 1)),
                      file.is_stripped(), file.mentions(call)});
  }
  return frames;
}

bool is_in_vendor_library(const Frame& frame) {
  constexpr std::array kPrefixes{"libcublas",   "libcufft",  "libcurand", "libcusparse", "libcusolver", "libcudnn",
                                 "libcutensor", "libcufile", "libnpp",    "libnccl",     "libnvjpeg"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(), [&](const char* p) { return frame.object.starts_with(p); });
}

[[noreturn]] void refuse_driver_call(const std::string& call) {
  const std::vector<Frame> frames = callers_of(call);
  const auto vendor = std::find_if(frames.rbegin(), frames.rend(), is_in_vendor_library);
  if (vendor != frames.rend()) {
    refuse((vendor->function.empty() ? "code" : vendor->function) + " from NVIDIA's library " + vendor->object);
  }
  if (frames.empty() || frames[0].imports_call) refuse(call + ", a call of the driver API");
  for (const Frame& frame : frames) {
    if (!frame.function.starts_with("cuda") && !frame.function.starts_with("__cuda")) continue;
    if (Entries(RuntimeVersion::Cuda13).find(frame.function) == nullptr) refuse(frame.function);
    refuse(frame.function + " of the CUDA runtime in " + frame.object, "build it with CUDA 12 or 13, or use a GPU");
  }
  if (frames[0].stripped) {
    refuse(frames[0].object + ", which is stripped and has the CUDA runtime linked in or loads the driver itself",
           "keep its symbol table, link it with -cudart shared, or use a GPU");
  }
  refuse(call + ", a call of the driver API");
}

}  // namespace
}  // namespace cuvet::cpu

#define CUVET_DRIVER_FUNCTION(name) \
  extern "C" [[gnu::visibility("default")]] void name() { cuvet::cpu::refuse_driver_call(#name); }
#include "driver_functions.inc"
