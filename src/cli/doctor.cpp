#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "src/cli/commands.h"
#include "src/cli/config.h"
#include "src/report/escape.h"
#include "src/run/machine.h"

namespace cuvet {
namespace {

namespace fs = std::filesystem;

class Checklist {
 public:
  enum class State : std::uint8_t { Ok, Note, Problem };

  void add(State state, std::string_view subject, const std::string& text) {
    constexpr std::array kWords{"ok", "note", "PROBLEM"};
    text_ += fmt::format("{:<8} {:<11} {}\n", kWords.at(static_cast<std::size_t>(state)), subject, printable(text));
    healthy_ &= state != State::Problem;
  }

  int finish() const {
    print(text_);
    return healthy_ ? 0 : kStatusFailed;
  }

 private:
  std::string text_ = "cuvet " CUVET_VERSION "\n";
  bool healthy_ = true;
};

using enum Checklist::State;

void check_library(Checklist& list, std::string_view subject, const char* name) {
  const fs::path file = library_dir() / name;
  const bool present = access(file.c_str(), R_OK) == 0;
  list.add(present ? Ok : Problem, subject, file.string() + (present ? "" : " is not there; install cuvet again"));
}

void check_unwinder(Checklist& list) {
  // The command's own search path starts with lib/cuvet, as the interposer's search does.
  if (void* library = dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL)) {
    dlclose(library);
    list.add(Ok, "stacks", "libunwind.so.8");
  } else {
    list.add(Problem, "stacks", "libunwind.so.8 cannot be loaded; install libunwind8");
  }
}

void check_gpu(Checklist& list) {
  const GpuProbe gpu = probe_gpu();
  const bool has_gpu = gpu.state == GpuProbe::State::Present;
  if (has_gpu) {
    list.add(Ok, "GPU", fmt::format("driver {}; programs run on the GPU", gpu.driver));
  } else {
    const char* lack = gpu.state == GpuProbe::State::NoDriver ? "no NVIDIA driver" : "a driver, but no GPU";
    list.add(Note, "GPU", fmt::format("{}; programs run on the CPU device", lack));
  }
  const CuptiSearch cupti = find_cupti();
  if (cupti.found) return list.add(Ok, "CUPTI", *cupti.found);
  std::string places;
  for (const auto& place : cupti.searched) places += (places.empty() ? "" : ", ") + place.string();
  list.add(has_gpu ? Problem : Note, "CUPTI",
           "not found; runs on a GPU need it from the CUDA toolkit. Looked in " + places);
}

void check_cache(Checklist& list) {
  const fs::path folder = cache_dir();
  fs::path existing = folder;
  while (existing.has_relative_path() && access(existing.c_str(), F_OK) != 0) existing = existing.parent_path();
  const bool writable = access(existing.c_str(), W_OK) == 0;
  list.add(writable ? Ok : Note, "cache",
           folder.string() + (writable ? "" : " cannot be written, so each run prepares its kernels anew"));
}

void check_config(Checklist& list) {
  const auto file = find_config();
  if (!file) return list.add(Note, "config", "no cuvet.toml here; the defaults apply");
  try {
    Options options;
    read_config(*file, options);
    list.add(Ok, "config", *file);
  } catch (const std::runtime_error& error) {
    list.add(Problem, "config", error.what());
  }
}

}  // namespace

int doctor() {
  Checklist list;
  check_library(list, "interposer", "libcuvet_interposer.so");
  check_library(list, "CPU device", "libcuvet_cpu.so");
  check_unwinder(list);
  check_gpu(list);
  check_cache(list);
  check_config(list);
  return list.finish();
}

}  // namespace cuvet
