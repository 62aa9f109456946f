// Finds each copy of the CUDA runtime in the process, shared or static, and writes a jump over its entry points.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "interposer/cpu/api/entries.h"
#include "interposer/cpu/device/failure.h"
#include "interposer/cpu/takeover/elf_file.h"

namespace cuvet::cpu {
namespace {

using Functions = std::vector<ElfFile::Function>;

struct [[gnu::packed]] Jump {
  std::array<std::uint8_t, 2> load_rax{0x48, 0xB8};
  const void* target = nullptr;
  std::array<std::uint8_t, 2> jump_to_rax{0xFF, 0xE0};
};

// A shorter function is followed by padding, up to the next one.
constexpr std::size_t kFunctionAlignment = 16;

bool defines(const Functions& functions, std::string_view name) {
  return std::any_of(functions.begin(), functions.end(), [&](const auto& function) { return function.name == name; });
}

// Told by the calls that each version added and removed.
std::optional<RuntimeVersion> version_of(const Functions& functions) {
  if (!defines(functions, "__cudaRegisterFatBinary") || !defines(functions, "cudaGraphInstantiateWithParams")) {
    return std::nullopt;
  }
  return defines(functions, "cudaGetDeviceProperties_v2") ? RuntimeVersion::Cuda12 : RuntimeVersion::Cuda13;
}

void write_jump(const ElfFile::Function& function, const void* target) {
  const std::uintptr_t page = function.address & -static_cast<std::uintptr_t>(getpagesize());
  const auto protect = [&](int access) {
    return mprotect(reinterpret_cast<void*>(page), function.address + sizeof(Jump) - page, access) == 0;
  };
  const bool fits = function.size >= sizeof(Jump) || function.address % kFunctionAlignment == 0;
  // The page stays executable, because other threads may be running the code around the function.
  if (!fits || !protect(PROT_READ | PROT_WRITE | PROT_EXEC)) {
    refuse(std::string(function.name) + ", whose code cannot be replaced", "link with -cudart shared, or use a GPU");
  }
  const Jump jump{.target = target};
  std::memcpy(reinterpret_cast<void*>(function.address), &jump, sizeof jump);
  protect(PROT_READ | PROT_EXEC);
}

// The entry points that are left as they are go on to load the driver, which refuses them by name. False if
// the object has no runtime.
bool take_over(const char* path, std::uintptr_t bias) {
  const ElfFile file(path, bias);
  if (!file.mentions("__cudaRegisterFatBinary")) return false;
  Functions functions;
  file.for_each_function([&](const ElfFile::Function& function) {
    if (function.name.starts_with("cuda") || function.name.starts_with("__cuda")) functions.push_back(function);
  });
  const auto version = version_of(functions);
  if (!version) return false;
  const Entries entries(*version);
  for (const auto& function : functions) {
    if (const void* target = entries.find(function.name)) write_jump(function, target);
  }
  return true;
}

using Object = std::pair<std::string, std::uintptr_t>;  // its path and bias

class Scanner {
 public:
  void take_over_new_objects() {
    const std::lock_guard lock(mutex_);
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* self) { return static_cast<Scanner*>(self)->note(*object); }, this);
    for (const Object& object : std::exchange(new_, {}))
      has_runtime_[object] = take_over(object.first.c_str(), object.second);
  }

 private:
  // Returns 1 to end the walk.
  int note(const dl_phdr_info& loaded) {
    if (*loaded.dlpi_name == '\0' && std::exchange(loads_, loaded.dlpi_adds) == loaded.dlpi_adds) return 1;
    // A library that was closed may be back at the same place, with fresh code.
    if (std::exchange(unloads_, loaded.dlpi_subs) != loaded.dlpi_subs) {
      std::erase_if(has_runtime_, [](const auto& entry) { return entry.second; });
    }
    Object object{loaded.dlpi_name, loaded.dlpi_addr};
    if (!has_runtime_.contains(object)) new_.push_back(std::move(object));
    return 0;
  }

  std::mutex mutex_;
  std::map<Object, bool> has_runtime_;
  std::vector<Object> new_;
  unsigned long long loads_ = 0, unloads_ = 0;
};

void take_over_new_objects() {
  static Scanner& scanner = *new Scanner;
  const int saved_errno = errno;
  scanner.take_over_new_objects();
  errno = saved_errno;
}

// For a program that has a __gmon_start__ of its own, as one built with -pg does.
[[gnu::constructor]] void take_over_at_start() { take_over_new_objects(); }

}  // namespace
}  // namespace cuvet::cpu

// The _init of every executable and library calls this, if it exists, before the constructors that register device
// code: at start-up and in dlopen alike. That can be before this library's own constructors, so it has no globals that
// need one.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() { cuvet::cpu::take_over_new_objects(); }
