// What cuvet says about itself: rule pages, the manual page, completion scripts and the report's schema.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "rules/checker.h"
#include "src/cli/commands.h"
#include "src/cli/output_file.h"
#include "src/gate/spelling.h"
#include "src/report/escape.h"
#include "src/report/names.h"

namespace cuvet {
namespace {

using Value = OptionSpec::Value;

constexpr std::string_view kManual =
#include "manual.1.in.inc"
    ;
constexpr std::string_view kBashCompletion =
#include "completion.bash.in.inc"
    ;
constexpr std::string_view kSchema =
#include "report.schema.json.inc"
    ;

std::string filled(std::string_view form, std::initializer_list<std::pair<std::string_view, std::string>> values) {
  std::string text(form);
  for (const auto& [name, value] : values) text = replace_all(text, name, value);
  return text;
}

std::string spaced(const std::vector<std::string>& words) { return fmt::format("{}", fmt::join(words, " ")); }

// What may follow the option, if that is a closed set.
std::string value_words(const OptionSpec& spec) {
  return spaced(spec.value == Value::Rules ? rule_names() : spec.choices());
}

bool takes_file(const OptionSpec& spec) { return spec.value == Value::Path || spec.value == Value::Output; }

std::string manual_page() {
  const auto roff = [](std::string_view text) { return replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"); };
  std::string options, rules;
  for (const auto& spec : option_specs()) {
    options +=
        fmt::format(".TP\n\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}.\n", roff(spec.name), spec.placeholder, roff(spec.help));
  }
  for (const auto& rule : all_rules()) rules += fmt::format(".TP\n.B {}\n\\&{}\n", roff(rule.name), roff(rule.summary));
  return filled(kManual, {{"@VERSION@", CUVET_VERSION}, {"@OPTIONS@\n", options}, {"@RULES@\n", rules}});
}

std::string bash_completion() {
  std::vector<std::string> names, with_value;
  std::string cases;
  for (const auto& spec : option_specs()) {
    names.push_back(fmt::format("--{}", spec.name));
    if (spec.value != Value::None) with_value.push_back(names.back());
    if (const std::string words = value_words(spec); !words.empty()) {
      cases += fmt::format("    --{}) words='{}' ;;\n", spec.name, words);
    }
  }
  return filled(kBashCompletion, {{"@OPTIONS@", spaced(names)},
                                  {"@OPTIONS_WITH_VALUE@", spaced(with_value)},
                                  {"@RULES@", spaced(rule_names())},
                                  {"@CASES@\n", cases}});
}

std::string zsh_completion() {
  std::string text = "#compdef cuvet\n\n_arguments -S -A '-*' \\\n";
  for (const auto& spec : option_specs()) {
    const std::string words = value_words(spec);
    const std::string action = takes_file(spec) ? "_files" : words.empty() ? " " : fmt::format("({})", words);
    text += fmt::format("  \"*--{}[{}]{}\" \\\n", spec.name, spec.help,
                        spec.value == Value::None ? "" : ":value:" + action);
  }
  return text +
         "  '1:program:{_alternative \"verbs:verb:(report explain doctor)\" \"programs:program:_command_names -e\"}' "
         "\\\n  '*:argument:_files'\n";
}

std::string fish_completion() {
  std::string text = "complete -c cuvet -n __fish_use_subcommand -a 'report explain doctor'\n";
  text += fmt::format("complete -c cuvet -n '__fish_seen_subcommand_from explain' -xa '{}'\n", spaced(rule_names()));
  for (const auto& spec : option_specs()) {
    const std::string value = takes_file(spec) ? " -r" : fmt::format(" -xa '{}'", value_words(spec));
    text += fmt::format("complete -c cuvet -l {}{} -d \"{}\"\n", spec.name, spec.value == Value::None ? "" : value,
                        spec.help);
  }
  return text;
}

}  // namespace

void print(std::string_view text) { OutputFile("-").append(text); }

int explain(const std::optional<std::string>& rule) {
  std::string list;
  for (const auto& info : all_rules()) {
    if (rule == info.name) {
      print(info.page);
      return 0;
    }
    list +=
        fmt::format("{:<24} {:<8} {}\n", info.name, info.on_by_default ? name_of(info.severity) : "off", info.summary);
  }
  if (rule) throw std::runtime_error(unknown_name("rule", *rule, rule_names()));
  print(list + "\n`cuvet explain RULE` shows a rule's page.\n");
  return 0;
}

int generate(const std::string& kind) {
  const std::map<std::string, std::string (*)()> generators{{"man", manual_page},
                                                            {"bash", bash_completion},
                                                            {"zsh", zsh_completion},
                                                            {"fish", fish_completion},
                                                            {"schema", [] { return std::string(kSchema); }}};
  const auto generator = generators.find(kind);
  if (generator == generators.end()) {
    throw std::runtime_error(
        fmt::format("--generate: `{}` is not one of {}", kind, replace_all(kGeneratedKinds, "|", ", ")));
  }
  print(generator->second());
  return 0;
}

}  // namespace cuvet
