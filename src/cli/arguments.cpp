#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "src/cli/commands.h"
#include "src/cli/config.h"
#include "src/gate/spelling.h"

namespace cuvet {
namespace {

constexpr std::string_view kUsage = R"(cuvet runs a CUDA program and names the mistake behind its garbage or crash.

Usage:
  cuvet [OPTIONS] [--] PROGRAM [ARGS...]   check a run; everything after PROGRAM is the program's
  cuvet report FILE.json... [OPTIONS]      render or merge saved reports
  cuvet explain [RULE]                     a rule's page, or the list of rules
  cuvet doctor                             what this machine offers, and what is missing

Options:
)";

constexpr std::string_view kStatuses = R"(
Output names expand %p (process id), %q{VAR} and %%; "-" is standard output.
Exit status: 66 for findings, 124 after --timeout, 125 if cuvet failed or part of the run went unchecked,
126 or 127 if PROGRAM cannot be run, and otherwise the program's own.
)";

enum class Mode : std::uint8_t { Check, Report, Plain };

// One command's options and operands. Settings are kept until cuvet.toml has been read, since they override it.
class CommandLine {
 public:
  explicit CommandLine(Mode mode) {
    app_.set_help_flag();
    app_.allow_extras()->prefix_command(mode == Mode::Check);
    if (mode != Mode::Plain) {
      for (const auto& spec : option_specs()) {
        if (mode == Mode::Check || !spec.run_only) add(spec);
      }
      add_value("config", "FILE", "Read this file, and not the nearest cuvet.toml",
                [this](const std::string& file) { config_ = file; });
      app_.add_flag("--no-config", no_config_, "Read no cuvet.toml");
    }
    add_value("generate", kGeneratedKinds, "Print the manual page, a completion script or the JSON Schema",
              [this](const std::string& kind) { generate_ = kind; });
    app_.add_flag("-V,--version", version_, "Print the version");
    app_.add_flag("-h,--help", help_, "Print this help");
  }

  // Returns a status if the line asks for something that ends the command, such as help.
  std::optional<int> parse(std::vector<std::string> words) {
    std::reverse(words.begin(), words.end());
    app_.parse(words);
    take_operands();
    if (generate_) return generate(*generate_);
    if (!help_ && !version_) return std::nullopt;
    print(help_ ? help() : "cuvet " CUVET_VERSION "\n");
    return 0;
  }

  Options options() const {
    Options options;
    if (const auto file = config_ || no_config_ ? config_ : find_config()) read_config(*file, options);
    for (const auto& [spec, value] : settings_) {
      try {
        spec->apply(options, value);
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("--{}: {}", spec->name, error.what()));
      }
    }
    return options;
  }

  const std::vector<std::string>& operands() const { return operands_; }

 private:
  void add(const OptionSpec& spec) {
    const auto keep = [this, &spec](const std::string& value) { settings_.emplace_back(&spec, value); };
    if (spec.value != OptionSpec::Value::None) return add_value(spec.name, spec.placeholder, spec.help, keep);
    const std::string names = fmt::format("{}--{}", spec.name == "quiet" ? "-q," : "", spec.name);
    app_.add_flag_function(
        names, [keep](std::int64_t count) { keep(count > 0 ? "true" : "false"); }, std::string(spec.help));
  }

  void add_value(std::string_view name, std::string_view placeholder, std::string_view help,
                 const std::function<void(const std::string&)>& take) {
    app_.add_option_function<std::string>(fmt::format("--{}", name), take, std::string(help))
        ->type_name(std::string(placeholder))
        ->trigger_on_parse();
  }

  // CLI11 leaves unknown options among the operands, in order.
  void take_operands() {
    bool literal = false;
    for (auto& word : app_.remaining()) {
      if (!literal && word == "--") {
        literal = true;
      } else if (!literal && word.size() > 1 && word.starts_with('-')) {
        reject_option(word.substr(0, word.find('=')));
      } else {
        operands_.push_back(std::move(word));
        literal |= app_.get_prefix_command();
      }
    }
  }

  [[noreturn]] void reject_option(const std::string& name) const {
    for (const auto& spec : option_specs()) {
      if (name == fmt::format("--{}", spec.name)) throw std::runtime_error(name + " does not apply to this command");
    }
    std::vector<std::string> known;
    for (const CLI::Option* option : app_.get_options()) known.push_back(option->get_name());
    throw std::runtime_error(unknown_name("option", name, known));
  }

  std::string help() const {
    std::string text(kUsage);
    for (const CLI::Option* option : app_.get_options()) {
      const std::string names = option->get_snames().empty() ? "" : fmt::format("-{}, ", option->get_snames().front());
      const std::string value =
          option->get_expected_max() > 0 && option->get_items_expected_max() > 0 ? option->get_type_name() : "";
      text += fmt::format("  {:<36} {}\n", fmt::format("{}{} {}", names, option->get_name(), value),
                          option->get_description());
    }
    return text.append(kStatuses);
  }

  CLI::App app_;
  std::vector<std::pair<const OptionSpec*, std::string>> settings_;
  std::vector<std::string> operands_;
  std::optional<std::filesystem::path> config_;
  std::optional<std::string> generate_;
  bool no_config_ = false, version_ = false, help_ = false;
};

}  // namespace

int run_command_line(std::vector<std::string> words) {
  const std::string verb = words.empty() ? "" : words.front();
  const Mode mode = verb == "report" ? Mode::Report : verb == "explain" || verb == "doctor" ? Mode::Plain : Mode::Check;
  if (mode != Mode::Check) words.erase(words.begin());
  CommandLine line(mode);
  if (const auto status = line.parse(std::move(words))) return *status;

  const auto& operands = line.operands();
  if (mode == Mode::Plain) {
    if (operands.size() > (verb == "explain" ? 1 : 0)) {
      throw std::runtime_error(fmt::format("`cuvet {}` does not take `{}`", verb, operands.back()));
    }
    return verb == "doctor" ? doctor() : explain(operands.empty() ? std::nullopt : std::optional(operands.front()));
  }
  if (operands.empty()) {
    throw std::runtime_error(
        fmt::format("no {} given; see `cuvet --help`", mode == Mode::Check ? "program" : "JSON report"));
  }
  return mode == Mode::Check ? check_program(line.options(), operands) : merge_reports(line.options(), operands);
}

}  // namespace cuvet
