#pragma once

#include <map>
#include <optional>

#include "ptx/module.h"

namespace cuvet::ptx {

// The memory around a generic pointer into a shared or local array. With several callers, the most that any of them
// gives.
struct PassedArray {
  Space space = Space::Generic;
  int64_t below = 0, above = 0;  // bytes

  bool operator==(const PassedArray&) const = default;
};

// Finds the parameters of device functions that only ever get such pointers, which the bounds table knows nothing of.
class PassedArrays {
 public:
  // Other modules may call the visible functions of one that `is_linked`.
  PassedArrays(const Module& module, bool is_linked);

  // `parameter` indexes the function's variables.
  std::optional<PassedArray> of(const std::string& function, uint32_t parameter) const;

 private:
  using Parameter = std::pair<std::string, uint32_t>;

  // What one call passes: an array, one of its caller's own parameters, or neither.
  struct Argument {
    std::optional<PassedArray> array;
    std::optional<Parameter> forwarded;
  };

  void read_calls(const Module& module, const Function& caller);
  std::optional<PassedArray> resolve(const Parameter& parameter);

  std::multimap<Parameter, Argument> arguments_;
  std::map<Parameter, std::optional<PassedArray>> resolved_;
};

}  // namespace cuvet::ptx
