#pragma once

#include "ptx/rewrite/builder.h"

namespace cuvet::ptx {

// The function and variables that checks use, each added to the module when it is first needed.
class Support {
 public:
  Support(Module& module, uint32_t unit);

  // The function of slow_path.cu.
  Operand decide();
  // The address of the bounds table's directory.
  Operand directory(Builder& code);
  // The size of the block's shared memory, as an address in it.
  Operand shared_end(Builder& code);

  // Sends the module's calls of malloc and free through the functions of slow_path.cu, and says whether it has any.
  bool watch_heap();
  // Adds the functions, which moves the module's others in memory. Returns the binding's name, or nothing if it is
  // unused.
  std::string finish();

 private:
  uint32_t binding();
  Operand added(std::string_view function);

  Module& module_;
  const std::string suffix_;
  std::vector<std::string_view> added_;  // the functions that are to follow the module's own
  uint32_t binding_ = kNone;
  uint32_t shared_end_ = kNone;
};

}  // namespace cuvet::ptx
