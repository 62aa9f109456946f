#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace cuvet::cpu {

struct RegisteredImage;

struct RegisteredName {
  RegisteredImage* image = nullptr;
  std::string name;  // in the PTX
  const void* host = nullptr;
};

struct RegisteredImage {
  const void* wrapper = nullptr;  // first, because generated code reads it through the image's handle
  std::deque<RegisteredName> kernels, variables;
  std::vector<std::pair<void**, std::string>> managed;  // where the host keeps each one's address
};

// The device code that constructors have registered. It costs little and records nothing, because a program that has
// device code may never use it. Entries are never destroyed, so that queued work outlives a dlclose. Thread-safe.
class Registry {
 public:
  static Registry& instance();

  RegisteredImage* add_image(const void* wrapper);
  void add_kernel(RegisteredImage& image, const void* host, const char* name);
  void add_variable(RegisteredImage& image, const void* host, const char* name);
  void add_managed_variable(RegisteredImage& image, void** pointer, const char* name);
  void remove(const RegisteredImage& image);

  // Null if there is none.
  const RegisteredName* kernel(const void* host) const;
  const RegisteredName* variable(const void* host) const;

 private:
  using Index = std::unordered_multimap<const void*, const RegisteredName*>;
  const RegisteredName* find(const Index& index, const void* key) const;

  mutable std::mutex mutex_;
  std::deque<RegisteredImage> images_;
  Index kernels_, variables_;  // several images can register one template's instance
};

}  // namespace cuvet::cpu
