#include "interposer/host/objects.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <shared_mutex>
#include <string_view>

#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

extern "C" const char __ehdr_start[], _end[];
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace cuvet {
namespace {

constexpr const char* kExecutable = "/proc/self/exe";

struct KnownObjects {
  std::shared_mutex mutex;
  std::map<Address, std::pair<HostObject, std::string>> by_start;  // with the loader's name for it
  std::atomic<std::uint64_t> changes = 0;
};

struct ToolRange {
  std::atomic<Address> start, end;
};
std::array<ToolRange, 4> tool_ranges;
std::atomic<std::size_t> tool_range_count;

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_named(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return file_name(path).starts_with(prefix); });
}

Range loaded_range(const dl_phdr_info& object) {
  Range range{~Address{0}, 0};
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    range.start = std::min(range.start, object.dlpi_addr + segment.p_vaddr);
    range.end = std::max(range.end, object.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return range;
}

// Calls `visit` with each object until it returns true.
template <typename Visit>
bool any_object(Visit visit) {
  const auto call = [](dl_phdr_info* object, std::size_t, void* context) -> int {
    return (*static_cast<Visit*>(context))(*object);
  };
  return dl_iterate_phdr(call, &visit) != 0;
}

std::string absolute_path(const std::string& loader_name) {
  if (loader_name.starts_with('/')) return loader_name;
  std::array<char, PATH_MAX> path{};
  return realpath(loader_name.empty() ? kExecutable : loader_name.c_str(), path.data()) != nullptr ? path.data() : "";
}

bool has_fatbin_section(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  Elf64_Ehdr header{};
  Elf64_Shdr names{};
  std::array<char, 4096> text{};
  ssize_t size = 0;
  if (pread(file, &header, sizeof header, 0) == sizeof header &&
      pread(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names) == sizeof names) {
    size = pread(file, text.data(), std::min(names.sh_size, text.size()), names.sh_offset);
  }
  close(file);
  return size > 0 && std::string_view(text.data(), size).find(".nv_fatbin") != std::string_view::npos;
}

}  // namespace

bool is_numerical_library(std::string_view path) {
  return is_named(path, {"libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse", "libcutensor", "libcudss"});
}

bool is_library_path(std::string_view path) {
  if (path.find("/site-packages/") != path.npos || path.find("/dist-packages/") != path.npos) return true;
  return is_numerical_library(path) ||
         is_named(path, {"libcurand", "libcufile", "libnccl", "libnpp", "libnvjpeg", "libnvinfer", "libnvshmem",
                         "libnvblas", "libnvcuvid", "libnvidia-", "libnvoptix", "libnvcomp", "libtorch", "libc10",
                         // Triton builds these two in its cache.
                         "cuda_utils.", "__triton_launcher."});
}

bool is_python_extension(std::string_view path) { return file_name(path).find(".cpython-") != path.npos; }

void* loaded_library(const char* name) {
  // For a library that was loaded at start-up, the loader keeps its allocation where LeakSanitizer does not look.
  if (__lsan_disable != nullptr) __lsan_disable();
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (__lsan_enable != nullptr) __lsan_enable();
  return library;
}

const char* object_path(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fname : "";
}

void announce_objects() {
  auto& known = immortal<KnownObjects>();
  // The list is copied first: the loader's lock comes before ours, as a library's constructor may call CUDA.
  std::vector<ObjectLoaded> loaded;
  std::uint64_t changes = 0;
  any_object([&](const dl_phdr_info& object) {
    changes = object.dlpi_adds + object.dlpi_subs;
    if (changes == known.changes) return true;
    const Range range = loaded_range(object);
    loaded.push_back({object.dlpi_addr, range.start, range.end, object.dlpi_name});
    return false;
  });
  if (loaded.empty()) return;

  const std::unique_lock lock(known.mutex);
  if (changes <= known.changes) return;
  auto before = std::exchange(known.by_start, {});
  for (ObjectLoaded& object : loaded) {
    if (auto same = before.extract(object.start); same && same.mapped().second == object.path) {
      known.by_start.insert(std::move(same));
      continue;
    }
    const std::string name = std::exchange(object.path, absolute_path(object.path));
    object.library = is_library_path(object.path);
    const HostObject entry{{object.start, object.end},
                           object.library,
                           file_name(name).starts_with("libcuvet_cpu"),
                           is_python_extension(name)};
    known.by_start[object.start] = {entry, name};
    if (!object.path.empty()) publish_event(object);
  }
  known.changes = changes;
}

std::optional<HostObject> object_at(Address address) {
  auto& known = immortal<KnownObjects>();
  const std::shared_lock lock(known.mutex);
  const auto after = known.by_start.upper_bound(address);
  if (after == known.by_start.begin()) return std::nullopt;
  const HostObject& object = std::prev(after)->second.first;
  return object.range.contains(address) ? std::optional(object) : std::nullopt;
}

bool is_tool_code(Address address) {
  const Range own{reinterpret_cast<Address>(__ehdr_start), reinterpret_cast<Address>(_end)};
  return own.contains(address) || std::any_of(tool_ranges.begin(), tool_ranges.end(), [&](const ToolRange& range) {
           return address < range.end.load(std::memory_order_acquire) &&
                  address >= range.start.load(std::memory_order_relaxed);
         });
}

void mark_tool_code(const void* function) {
  const auto address = reinterpret_cast<Address>(function);
  if (is_tool_code(address)) return;
  any_object([&](const dl_phdr_info& object) {
    const Range range = loaded_range(object);
    if (!range.contains(address)) return false;
    ToolRange& slot = tool_ranges[tool_range_count++ % tool_ranges.size()];
    slot.start = range.start;
    slot.end = range.end;
    return true;
  });
}

bool starts_with_device_code() {
  return any_object([](const dl_phdr_info& object) {
    const std::string_view path = object.dlpi_name;
    return file_name(path).starts_with("libcuda") || has_fatbin_section(path.empty() ? kExecutable : object.dlpi_name);
  });
}

}  // namespace cuvet
