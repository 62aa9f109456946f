#pragma once

#include <filesystem>
#include <optional>

#include "src/cli/options.h"

namespace cuvet {

// The nearest cuvet.toml, from the current folder up to the repository's root.
std::optional<std::filesystem::path> find_config();
// Throws FILE:LINE and what is wrong there.
void read_config(const std::filesystem::path& file, Options& options);

}  // namespace cuvet
