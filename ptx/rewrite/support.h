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

  // Adds the function, which moves the module's others in memory. Returns the binding's name, or nothing if it is
  // unused.
  std::string finish();

 private:
  uint32_t binding();

  Module& module_;
  const std::string suffix_;
  uint32_t binding_ = kNone;
  uint32_t shared_end_ = kNone;
};

}  // namespace cuvet::ptx
