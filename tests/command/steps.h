#pragma once

#include "tests/support/workspace.h"

namespace cuvet::test {

inline const std::filesystem::path kRepository = CUVET_SOURCE_DIR;
inline const std::filesystem::path kStepsSource = kRepository / "tests/command/programs/steps.cu";

// A checkout that holds the program ./steps.
class Steps : public Workspace {
 protected:
  Steps() { std::filesystem::create_symlink(compile_cuda(kStepsSource), folder / "steps"); }
};

}  // namespace cuvet::test
