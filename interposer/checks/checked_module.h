#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "interposer/events.h"
#include "ptx/module.h"
#include "ptx/rewrite/rewrite.h"

namespace cuvet::checks {

// Whether --kernel and --skip-kernel leave this kernel in. A glob may match its mangled, demangled or bare name.
bool is_selected(const Policy& policy, const std::string& kernel);

// Device code with checks added.
struct CheckedModule {
  // The units are linked together: one for an ordinary fatbin, several for -rdc=true. Throws ptx::Error.
  CheckedModule(const Policy& policy, std::vector<ptx::Module> originals,
                const std::optional<ptx::Tailoring>& tailoring = {});

  // What to run in place of the originals, with the same kernels, parameters and variables.
  std::vector<std::shared_ptr<const ptx::Module>> units;
  // For each unit.
  std::vector<ptx::Checks> checks;
};

}  // namespace cuvet::checks
