#include "interposer/gpu/runtime_linker.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "interposer/gpu/runtime_compiler.h"
#include "interposer/host/next_function.h"
#include "interposer/host/objects.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

// nvJitLink.h has these functions only as inline wrappers of versioned ones. Each returns 0 on success.
using Handle = void*;
enum class InputType : int { Ptx = 2, LtoIr = 3 };

struct Linker {
  // The handle keeps the library loaded.
  explicit Linker(const char* name) : path(name), library(loaded_library(name)) {}

  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return library_symbol<int (*)(Arguments...)>(library, name)(arguments...);
  }

  const std::string path;
  void* const library;
};
constinit std::atomic<const Linker*> linker = nullptr;

struct Link {
  struct Input {
    InputType type;
    std::string bytes;
  };
  std::vector<std::string> options;
  std::vector<Input> inputs;
};

struct Links {
  std::mutex mutex;
  std::unordered_map<Handle, Link> by_handle;
};

template <typename Use>
auto with_links(Use use) {
  const InsideCuvet inside;
  auto& links = immortal<Links>();
  const std::lock_guard lock(links.mutex);
  return use(links.by_handle);
}

// Links the same inputs again, and stops at their PTX.
std::string optimised_ptx(const Link& link) {
  std::vector<const char*> options = {"-ptx"};
  for (const std::string& option : link.options) options.push_back(option.c_str());
  const Linker& real = *linker;
  Handle again = nullptr;
  bool works = real.call("nvJitLinkCreate", &again, static_cast<std::uint32_t>(options.size()), options.data()) == 0;
  for (const auto& [type, bytes] : link.inputs)
    works = works && real.call("nvJitLinkAddData", again, type, bytes.data(), bytes.size(), "") == 0;
  std::size_t size = 0;
  works =
      works && real.call("nvJitLinkComplete", again) == 0 && real.call("nvJitLinkGetLinkedPtxSize", again, &size) == 0;
  std::string text(size, '\0');
  works = works && real.call("nvJitLinkGetLinkedPtx", again, text.data()) == 0;
  if (again != nullptr) real.call("nvJitLinkDestroy", &again);
  return works ? text.c_str() : "";
}

// Empty unless one text can stand in for the whole link.
std::string ptx_of(const Link& link) {
  if (link.inputs.size() == 1 && link.inputs[0].type == InputType::Ptx) return link.inputs[0].bytes.c_str();
  const auto is_optimisable = [](const Link::Input& input) { return input.type == InputType::LtoIr; };
  return std::all_of(link.inputs.begin(), link.inputs.end(), is_optimisable) ? optimised_ptx(link) : "";
}

int create(Handle* handle, std::uint32_t count, const char** options) {
  const int result = linker.load()->call("nvJitLinkCreate", handle, count, options);
  if (result == 0) with_links([&](auto& links) { links[*handle] = {{options, options + count}}; });
  return result;
}

int add_data(Handle handle, InputType type, const char* data, std::size_t size, const char* name) {
  const int result = linker.load()->call("nvJitLinkAddData", handle, type, data, size, name);
  if (result == 0) with_links([&](auto& links) { links[handle].inputs.push_back({type, {data, size}}); });
  return result;
}

int add_file(Handle handle, InputType type, const char* path) {
  const int result = linker.load()->call("nvJitLinkAddFile", handle, type, path);
  if (result == 0) with_links([&](auto& links) { links[handle].inputs.push_back({type, read_whole_file(path)}); });
  return result;
}

Link take(Handle handle) {
  return with_links([&](auto& links) {
    auto entry = links.extract(handle);
    return entry ? std::move(entry.mapped()) : Link{};
  });
}

int get_cubin(Handle handle, void* cubin) {
  const int result = linker.load()->call("nvJitLinkGetLinkedCubin", handle, cubin);
  const Link link = take(handle);
  if (result != 0 || link.inputs.empty()) return result;
  const InsideCuvet inside;
  remember_ptx(cubin, __builtin_return_address(0), [&] { return ptx_of(link); });
  return result;
}

int destroy(Handle* handle) {
  if (handle != nullptr) take(*handle);
  return linker.load()->call("nvJitLinkDestroy", handle);
}

void* stand_in(std::string_view name) {
  if (name == "nvJitLinkCreate") return reinterpret_cast<void*>(create);
  if (name == "nvJitLinkAddData") return reinterpret_cast<void*>(add_data);
  if (name == "nvJitLinkAddFile") return reinterpret_cast<void*>(add_file);
  if (name == "nvJitLinkGetLinkedCubin") return reinterpret_cast<void*>(get_cubin);
  return name == "nvJitLinkDestroy" ? reinterpret_cast<void*>(destroy) : nullptr;
}

}  // namespace

bool is_watched_linker_function(std::string_view name) { return stand_in(name) != nullptr; }

void* guard_linker_function(std::string_view name, void* real) {
  static const Linker* const first = linker = new Linker(object_path(real));
  // One function cannot stand in for two versions of the library, so a second is left alone.
  return first->path == object_path(real) ? stand_in(name) : real;
}

}  // namespace cuvet::gpu
