#pragma once

// The options, and the one table that the command line, cuvet.toml, the manual page and completion are made from.

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/gate/gate.h"
#include "src/gate/triage.h"
#include "src/run/run.h"

namespace cuvet {

enum class Format : std::uint8_t { Log, Json, Sarif, Junit, Html, CodeQuality };
enum class Colour : std::uint8_t { Auto, Always, Never };

struct Options {
  Options();

  RunRequest run;
  Gate gate;
  std::set<std::string> disabled_rules;  // by name, as opposed to off by default
  std::vector<Suppression> suppressions;
  std::filesystem::path baseline, source_root;
  std::map<Format, std::string> outputs;  // names, not yet expanded
  Colour colour = Colour::Auto;
  bool quiet = false;
  bool exit_on_first_error = false;
  bool allow_no_cuda = false;
  bool github = true;
  bool ctest = false;  // called as CTest calls a CudaSanitizer
};

struct OptionSpec {
  enum class Value : std::uint8_t { None, Choice, Number, Rules, Globs, Path, Output };
  std::string_view name;
  Value value = Value::None;
  std::string_view placeholder;  // of a Choice: the choices, between bars
  std::string_view help;
  // Throws if the value is bad. A flag's value is "true" or "false".
  void (*set)(Options&, const std::string&) = nullptr;
  bool run_only = false;  // `cuvet report` has no use for it

  std::vector<std::string> choices() const;
  void apply(Options& options, const std::string& text) const;
};

std::span<const OptionSpec> option_specs();

}  // namespace cuvet
