#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// What some functions refer to, directly or through calls, aliases and the initialisers of variables.
struct Reached {
  std::vector<bool> functions;  // by index in the module; the starting ones too
  std::vector<bool> variables;
  bool calls_indirectly = false;
  bool takes_function_address = false;
};

Reached reached_from(const Module& module, const std::vector<uint32_t>& functions);

// A copy with only what `reached` marks, in the same order. The debug sections describe what is left out too, so the
// copy keeps only line information, and is no longer a -G module: ptxas optimises it.
Module extract(const Module& module, const Reached& reached);

}  // namespace cuvet::ptx
