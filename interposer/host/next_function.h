#pragma once

#include <dlfcn.h>

#include <atomic>

#define CUVET_EXPORT extern "C" __attribute__((visibility("default")))
// The symbol behind a name that a header renames with a macro.
#define CUVET_QUOTED(name) #name
#define CUVET_SYMBOL(name) CUVET_QUOTED(name)

namespace cuvet {

// The C library's dlsym; the plain name is one of our hooks.
inline auto libc_dlsym() {
  static constinit std::atomic<void*> address = nullptr;
  if (address == nullptr) address = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
  return reinterpret_cast<void* (*)(void*, const char*)>(address.load());
}

template <typename T>
T library_symbol(void* library, const char* name) {
  return reinterpret_cast<T>(libc_dlsym()(library, name));
}

// The definition that a hook hides. It is found on first use, since hooks run before our constructor does.
template <typename Signature>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    Signature* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = find();
    }
    return function(arguments...);
  }

  [[gnu::noinline]] Signature* find() {
    return function_ = reinterpret_cast<Signature*>(libc_dlsym()(RTLD_NEXT, name_));
  }

 private:
  const char* name_;
  std::atomic<Signature*> function_ = nullptr;
};

}  // namespace cuvet
