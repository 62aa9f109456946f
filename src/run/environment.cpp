#include "src/run/environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "interposer/channel/rendezvous.h"
#include "src/run/machine.h"

namespace cuvet {
namespace {

DeviceKind choose_device(std::optional<DeviceKind> requested) {
  if (requested == DeviceKind::Cpu) return DeviceKind::Cpu;
  const GpuProbe::State state = probe_gpu().state;
  if (state == GpuProbe::State::Present) return DeviceKind::Gpu;
  if (!requested) return DeviceKind::Cpu;
  throw RunError(kStatusFailed, fmt::format("--device gpu: this machine has no {}; --device cpu needs none",
                                            state == GpuProbe::State::NoDriver ? "NVIDIA driver (libcuda.so.1)"
                                                                               : "visible NVIDIA GPU"));
}

// What the user has in a variable, without what an outer run of cuvet put there.
std::vector<std::string> users_entries(const char* name) {
  std::string list = environment_value(name);
  std::replace(list.begin(), list.end(), ':', ' ');
  std::istringstream words(list);
  std::vector<std::string> entries;
  for (std::string entry; words >> entry;) {
    if (entry.find(kOwnLibraries) == std::string::npos) entries.push_back(entry);
  }
  return entries;
}

// A run does without a folder that cannot be made.
void make_private_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
}

}  // namespace

Policy make_policy(const RunRequest& request) {
  const auto any_on = [&](std::initializer_list<const char*> rules) {
    return std::any_of(rules.begin(), rules.end(), [&](const char* rule) { return request.rules.contains(rule); });
  };
  Policy policy{
      .library_dir = library_dir(),
      .device = choose_device(request.device),
      .check_bounds = any_on({"kernel-out-of-bounds", "use-after-free", "invalid-pointer", "host-pointer-in-kernel",
                              "shallow-copy", "count-not-bytes", "wrong-element-size"}),
      .check_alignment = any_on({"misaligned-access"}),
      .check_initialization = any_on({"uninitialized-read"}),
      .check_ordering = any_on({"missing-sync"}),
      .quarantine = any_on({"use-after-free"}),
      .publish_every_call = any_on({"ignored-result"}),
      .only_kernels = request.only_kernels,
      .skip_kernels = request.skip_kernels,
      .cache_dir = cache_dir()};
  if (policy.device == DeviceKind::Gpu) policy.cupti = find_cupti().found.value_or("");
  return policy;
}

Environment::Environment(const Policy& policy) {
  std::string folder = policy.library_dir;
  // LD_PRELOAD has no way to quote its separators.
  if (folder.find_first_of(" :") != std::string::npos) {
    library_dir = Descriptor(open(folder.c_str(), O_PATH | O_CLOEXEC));
    folder = fmt::format("/proc/{}/fd/{}", getpid(), library_dir.get());
  }
  const auto library = [&](std::string_view name) {
    const std::string file = fmt::format("{}{}.so", kOwnLibraries, name);
    if (access(fmt::format("{}/{}", folder, file).c_str(), R_OK) != 0) {
      throw RunError(kStatusFailed, fmt::format("{}/{} is missing; install cuvet again", policy.library_dir, file));
    }
    return fmt::format("{}/{}", folder, file);
  };

  std::string preload = library("interposer");
  if (policy.device == DeviceKind::Cpu) {
    preload += ":" + library("cpu");
  } else if (users_entries(kInjectionVariable).empty()) {
    variables[kInjectionVariable] = preload;
  }
  for (const std::string& entry : users_entries("LD_PRELOAD")) preload += ":" + entry;
  variables["LD_PRELOAD"] = preload;
  variables[kPolicyVariable] = policy_to_text(policy);
  // A kernel that CuPy compiled outside cuvet comes from its cache without PTX.
  if (policy.device == DeviceKind::Gpu && !policy.cache_dir.empty()) {
    make_private_folder(policy.cache_dir);
    variables["CUPY_CACHE_DIR"] = policy.cache_dir + "/cupy";
  }
  variables["ASAN_OPTIONS"] = fmt::format("{}:{}", kSanitizerOptions, environment_value("ASAN_OPTIONS"));
}

}  // namespace cuvet
