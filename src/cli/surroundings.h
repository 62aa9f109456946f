#pragma once

// What the surroundings say about a run: the checkout, the CI system and the job launcher.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

// The current folder and its parents, up to the repository's root if there is one.
std::vector<std::filesystem::path> enclosing_folders();
std::filesystem::path default_source_root();

struct Rank {
  std::uint32_t number = 0;
  bool alone = false;  // the launcher says that the job has no other
};
std::optional<Rank> launcher_rank();

// Expands %p, %q{VAR} and %%. Where that would leave several ranks with one name, NAME.EXT becomes NAME.rankN.EXT.
std::filesystem::path expand_output_name(const std::string& name, const std::optional<Rank>& rank);

}  // namespace cuvet
