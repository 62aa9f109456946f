#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>

#include "interposer/cpu/api/call.h"
#include "interposer/cpu/device/properties.h"

namespace cuvet::cpu {

template <std::size_t kSize>
struct ApiName {
  consteval ApiName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize]{};
};

// What to jump to from each entry point of one version of the runtime.
//
// A handler is `void(Call&, ARGUMENTS...)`, with the arguments of the CUDA function. It may leave out those at the end
// that it has no use for, and may take a handle as a pointer to the object behind it.
class Entries {
 public:
  explicit Entries(RuntimeVersion runtime);

  // Null for an entry point that the CPU device leaves alone.
  const void* find(std::string_view symbol) const;

  // Also stands for its _ptds or _ptsz form.
  template <ApiName kName, auto kHandler>
  void add(std::string_view symbol = kName.text) {
    targets_[std::string(symbol)] = {thunk<kName, kHandler, false>(kHandler), thunk<kName, kHandler, true>(kHandler)};
  }

  // A call that has the plain name in CUDA 13, and a suffix in CUDA 12, where the plain name is an older form.
  template <ApiName kName, auto kHandler>
  void add_revised(const char* suffix) {
    add<kName, kHandler>(std::string(kName.text) + (is_cuda_12() ? suffix : ""));
  }

  // A function that is no call of the program's, and is not reported.
  template <typename Function>
  void add_internal(std::string_view symbol, Function* function) {
    targets_[std::string(symbol)] = {reinterpret_cast<const void*>(function), nullptr};
  }

  bool is_cuda_12() const { return version_ == RuntimeVersion::Cuda12; }

 private:
  template <ApiName kName, auto kHandler, bool kPerThread, typename... Arguments>
  static cudaError_t entry(Arguments... arguments) {
    auto bound = [&](Call& call) { kHandler(call, arguments...); };
    return Call(kName.text, kPerThread, __builtin_return_address(0))
        .run([](Call& call, void* handler) { (*static_cast<decltype(bound)*>(handler))(call); }, &bound);
  }

  template <ApiName kName, auto kHandler, bool kPerThread, typename... Arguments>
  static const void* thunk(void (*)(Call&, Arguments...)) {
    return reinterpret_cast<const void*>(&entry<kName, kHandler, kPerThread, Arguments...>);
  }

  struct Targets {
    const void* plain;
    const void* per_thread;
  };

  RuntimeVersion version_;
  std::unordered_map<std::string, Targets> targets_;
};

// The handler of a hint that changes nothing but a GPU's speed.
void accept_hint(Call& call);

void require_device_zero(int ordinal);

void add_registration_entries(Entries& entries);
void add_error_entries(Entries& entries);
void add_device_entries(Entries& entries);
void add_memory_entries(Entries& entries);
void add_pool_entries(Entries& entries);
void add_copy_entries(Entries& entries);
void add_stream_entries(Entries& entries);
void add_kernel_entries(Entries& entries);
void add_graph_entries(Entries& entries);
void add_graph_node_entries(Entries& entries);
void add_image_entries(Entries& entries);

}  // namespace cuvet::cpu
