#pragma once

// What `cuvet` can be asked to do. Each returns the exit status, and throws if cuvet itself fails.

#include <optional>
#include <string>
#include <vector>

#include "src/cli/options.h"

namespace cuvet {

// Takes the words after the command's name.
int run_command_line(std::vector<std::string> words);

int check_program(const Options& options, const Command& command);
int merge_reports(const Options& options, const std::vector<std::string>& files);
int explain(const std::optional<std::string>& rule);
int doctor();

// `kind` is one of kGeneratedKinds.
inline constexpr std::string_view kGeneratedKinds = "man|bash|zsh|fish|schema";
int generate(const std::string& kind);

// For the commands whose whole result is text on standard output.
void print(std::string_view text);

}  // namespace cuvet
