#include "interposer/cpu/device/registry.h"

namespace cuvet::cpu {

Registry& Registry::instance() {
  static Registry& registry = *new Registry;
  return registry;
}

RegisteredImage* Registry::add_image(const void* wrapper) {
  const std::lock_guard lock(mutex_);
  return &images_.emplace_back(RegisteredImage{.wrapper = wrapper});
}

void Registry::add_kernel(RegisteredImage& image, const void* host, const char* name) {
  const std::lock_guard lock(mutex_);
  kernels_.emplace(host, &image.kernels.emplace_back(RegisteredName{&image, name, host}));
}

void Registry::add_variable(RegisteredImage& image, const void* host, const char* name) {
  const std::lock_guard lock(mutex_);
  variables_.emplace(host, &image.variables.emplace_back(RegisteredName{&image, name, host}));
}

void Registry::add_managed_variable(RegisteredImage& image, void** pointer, const char* name) {
  const std::lock_guard lock(mutex_);
  image.managed.emplace_back(pointer, name);
}

void Registry::remove(const RegisteredImage& image) {
  const std::lock_guard lock(mutex_);
  const auto erase = [&](Index& index, const void* key) {
    auto [entry, end] = index.equal_range(key);
    while (entry != end) entry = entry->second->image == &image ? index.erase(entry) : std::next(entry);
  };
  for (const RegisteredName& kernel : image.kernels) erase(kernels_, kernel.host);
  for (const RegisteredName& variable : image.variables) erase(variables_, variable.host);
}

const RegisteredName* Registry::kernel(const void* host) const { return find(kernels_, host); }

const RegisteredName* Registry::variable(const void* host) const { return find(variables_, host); }

const RegisteredName* Registry::find(const Index& index, const void* key) const {
  const std::lock_guard lock(mutex_);
  const auto found = index.find(key);
  return found != index.end() ? found->second : nullptr;
}

}  // namespace cuvet::cpu
