#pragma once

// What this machine offers a run.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

// Empty if it is not set.
std::string environment_value(const char* name);

struct GpuProbe {
  enum class State : std::uint8_t { Present, NoDriver, NoGpu } state = State::NoDriver;
  std::string driver;  // the library's path
};
// Quick: it does not start the driver. A broken driver counts as Present, and fails the run.
GpuProbe probe_gpu();

struct CuptiSearch {
  std::optional<std::filesystem::path> found;
  std::vector<std::filesystem::path> searched;
};
CuptiSearch find_cupti();

// lib/cuvet, beside the command's bin.
std::filesystem::path library_dir();
std::filesystem::path cache_dir();

// Why the dynamic loader would not preload a library into the program of this name, or empty.
std::string preload_obstacle(const std::string& name);

}  // namespace cuvet
