#include "src/run/machine.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace cuvet {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> folders_in(const char* name) {
  std::vector<fs::path> folders;
  std::istringstream list(environment_value(name));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

// Where the dynamic loader finds a library, or empty.
std::string loader_path(const char* name) {
  void* library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  link_map* map = nullptr;
  return library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

bool has_visible_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (visible[0] == '\0' || visible[0] == '-')) return false;
  // The second is WSL's. Under the third, the driver makes the device files when it is first used.
  std::error_code error;
  return fs::exists("/dev/nvidiactl", error) || fs::exists("/dev/dxg", error) ||
         fs::directory_iterator("/proc/driver/nvidia/gpus", error) != fs::directory_iterator();
}

std::vector<fs::path> toolkits() {
  std::vector<fs::path> roots;
  std::error_code error;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string root = environment_value(name); !root.empty()) roots.emplace_back(root);
  }
  for (const fs::path& folder : folders_in("PATH")) {
    if (fs::exists(folder / "nvcc", error))
      roots.push_back(fs::canonical(folder / "nvcc", error).parent_path().parent_path());
  }
  roots.insert(roots.end(), {CUVET_TOOLKIT_DIR, "/usr/local/cuda", "/opt/cuda"});
  return roots;
}

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  for (const fs::path& folder : folders_in("PATH")) {
    if (access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return {};
}

}  // namespace

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

GpuProbe probe_gpu() {
  GpuProbe probe{.driver = loader_path("libcuda.so.1")};
  if (!probe.driver.empty()) probe.state = has_visible_gpu() ? GpuProbe::State::Present : GpuProbe::State::NoGpu;
  return probe;
}

CuptiSearch find_cupti() {
  std::vector<fs::path> folders = folders_in("LD_LIBRARY_PATH");
  for (const fs::path& root : toolkits()) {
    for (const char* folder : {"lib64", "lib", "extras/CUPTI/lib64"}) folders.push_back(root / folder);
  }
  folders.emplace_back("/usr/lib/x86_64-linux-gnu");

  CuptiSearch search;
  for (const fs::path& folder : folders) {
    if (std::find(search.searched.begin(), search.searched.end(), folder) != search.searched.end()) continue;
    search.searched.push_back(folder);
    for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
      if (std::error_code error; fs::exists(folder / name, error)) {
        search.found = fs::absolute(folder / name);
        return search;
      }
    }
  }
  return search;
}

fs::path library_dir() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/cuvet"; }

fs::path cache_dir() {
  const std::string caches = environment_value("XDG_CACHE_HOME"), home = environment_value("HOME");
  if (!caches.empty()) return fs::absolute(caches) / "cuvet";
  return home.empty() ? fs::path() : fs::absolute(home) / ".cache/cuvet";
}

std::string preload_obstacle(const std::string& name) {
  const fs::path program = find_program(name);
  struct stat status {};
  if (stat(program.c_str(), &status) != 0) return "";
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid())) {
    return "it is setuid or setgid";
  }
  std::ifstream file(program, std::ios::binary);
  Elf64_Ehdr header{};
  if (!file.read(reinterpret_cast<char*>(&header), sizeof header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return "";
  if (header.e_machine != EM_X86_64) return "it is not an x86-64 program";
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  Elf64_Phdr segment{};
  for (int i = 0; i < header.e_phnum && file.read(reinterpret_cast<char*>(&segment), sizeof segment); ++i) {
    if (segment.p_type == PT_INTERP) return "";
  }
  return "it is statically linked";
}

}  // namespace cuvet
