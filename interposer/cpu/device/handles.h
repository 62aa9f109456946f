#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "interposer/cpu/device/failure.h"

namespace cuvet::cpu {

// The live objects behind one kind of handle, so that a stale or wild handle is an error and not a crash.
template <typename Handle, typename Object>
class Handles {
 public:
  explicit Handles(cudaError_t invalid) : invalid_(invalid) {}

  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    const std::lock_guard lock(mutex_);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  std::shared_ptr<Object> find(const void* handle) const {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    return found != objects_.end() ? found->second : nullptr;
  }

  std::shared_ptr<Object> get(const void* handle) const {
    auto object = find(handle);
    require(object != nullptr, invalid_);
    return object;
  }

  void remove(const void* handle) {
    const std::lock_guard lock(mutex_);
    require(objects_.erase(handle) == 1, invalid_);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    objects_.clear();
  }

 private:
  cudaError_t invalid_;
  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Object>> objects_;
};

}  // namespace cuvet::cpu
