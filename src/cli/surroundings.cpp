#include "src/cli/surroundings.h"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "src/cli/output_file.h"
#include "src/run/machine.h"

namespace cuvet {
namespace {

namespace fs = std::filesystem;

bool is_repository(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / ".git", error);
}

}  // namespace

std::vector<fs::path> enclosing_folders() {
  std::vector<fs::path> folders{fs::current_path()};
  while (!is_repository(folders.back()) && folders.back().has_relative_path()) {
    folders.push_back(folders.back().parent_path());
  }
  return folders;
}

fs::path default_source_root() {
  const auto folders = enclosing_folders();
  if (is_repository(folders.back())) return folders.back();
  for (const char* checkout : {"GITHUB_WORKSPACE", "CI_PROJECT_DIR"}) {
    if (std::string folder = environment_value(checkout); !folder.empty()) return folder;
  }
  return folders.front();
}

std::optional<Rank> launcher_rank() {
  // Inner launchers first: mpirun and torchrun are often started by srun, whose variables they inherit.
  constexpr std::pair<const char*, const char*> kRankAndSize[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                                  {"RANK", "WORLD_SIZE"},
                                                                  {"PMI_RANK", "PMI_SIZE"},
                                                                  {"SLURM_PROCID", "SLURM_NTASKS"},
                                                                  {"PMIX_RANK", "PMIX_SIZE"}};
  for (const auto& [rank_variable, size_variable] : kRankAndSize) {
    const std::string text = environment_value(rank_variable);
    Rank rank{.alone = environment_value(size_variable) == "1"};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rank.number);
    if (error == std::errc() && *end == '\0') return rank;
  }
  return std::nullopt;
}

fs::path expand_output_name(const std::string& name, const std::optional<Rank>& rank) {
  std::string expanded;
  bool shared_by_ranks = rank && !rank->alone;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = std::string_view(name).substr(at);
    if (rest.starts_with("%p")) {
      expanded += std::to_string(getpid());
      shared_by_ranks = false;
      ++at;
    } else if (const auto close = rest.find('}'); rest.starts_with("%q{") && close != std::string_view::npos) {
      const std::string variable(rest.substr(3, close - 3));
      const std::string value = environment_value(variable.c_str());
      if (value.empty()) throw std::runtime_error(fmt::format("{}: the variable {} is not set", name, variable));
      expanded += value;
      if (rank && value == std::to_string(rank->number)) shared_by_ranks = false;
      at += close;
    } else if (rest.starts_with('%') && !rest.starts_with("%%")) {
      throw std::runtime_error(fmt::format("{}: a % in an output name starts %p, %q{{VAR}} or %%", name));
    } else {
      expanded += rest.front();
      if (rest.starts_with('%')) ++at;
    }
  }
  fs::path path = expanded;
  if (!shared_by_ranks || !OutputFile::is_replaceable(path)) return path;
  return path.replace_extension(fmt::format(".rank{}{}", rank->number, path.extension().string()));
}

}  // namespace cuvet
