// Adds memory checks to PTX. docs/kernel-checks.md describes the code that it makes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ptx/analysis/accesses.h"

namespace cuvet::ptx {

struct CheckOptions {
  bool bounds = true;
  bool alignment = true;
  bool initialization = true;
  // Whether to check a kernel, by its name. Device functions are checked if a selected kernel may call them.
  std::function<bool(const std::string&)> selects;
  // Keeps the added names of modules that are linked together apart.
  uint32_t unit = 0;
};

// One checked access.
struct Site {
  uint32_t function = 0;  // Checks::functions[function]
  std::string file;       // empty without line information
  uint32_t line = 0;
  MemoryAccess::Kind action = MemoryAccess::Kind::Read;
  int32_t argument_offset = -1;  // the kernel argument that its pointer is, or was loaded through
  bool loaded = false;           // its pointer was read from memory
  std::string variable;          // the variable that its pointer comes from, if it does
  bool dynamic_shared = false;
};

// What the host needs to run a rewritten module.
struct Checks {
  struct Function {
    std::string name;
    std::vector<std::string> kernels;  // the module's kernels that may run it
  };

  // The variable that the host fills with a Binding before a kernel runs; empty if nothing needed a check.
  std::string binding;
  std::vector<Site> sites;
  std::vector<Function> functions;
};

// Throws Error for an instruction that is malformed.
Checks add_checks(Module& module, const CheckOptions& options);

}  // namespace cuvet::ptx
