#include "src/cli/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "rules/checker.h"
#include "src/gate/spelling.h"

namespace cuvet {
namespace {

using Text = const std::string&;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

void set_device(Options& options, Text name) {
  options.run.device.reset();
  if (name != "auto") options.run.device = name == "gpu" ? DeviceKind::Gpu : DeviceKind::Cpu;
}

void set_fail_on(Options& options, Text level) {
  options.gate.fail_on.reset();
  if (level != "never") options.gate.fail_on = level == "error" ? Severity::Error : Severity::Warning;
}

void set_colour(Options& options, Text when) {
  options.colour = when == "auto" ? Colour::Auto : when == "always" ? Colour::Always : Colour::Never;
}

void set_error_exit_code(Options& options, Text text) {
  std::uint8_t status = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), status);
  if (error != std::errc() || *end != '\0') throw std::runtime_error(fmt::format("`{}` is not from 0 to 255", text));
  options.gate.error_exit_code = status;
}

void set_timeout(Options& options, Text text) {
  constexpr double kMaxSeconds = 1e9;
  const std::map<std::string, double> units{{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}};
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const auto unit = units.find(end);
  if (error != std::errc() || unit == units.end() || !(amount >= 0 && amount * unit->second < kMaxSeconds)) {
    throw std::runtime_error(fmt::format("`{}` is not a time such as 90, 2.5s, 10m or 1h", text));
  }
  options.run.timeout.reset();
  if (amount > 0) options.run.timeout.emplace(static_cast<std::int64_t>(std::ceil(amount * unit->second * 1000)));
}

template <bool kEnable>
void switch_rules(Options& options, Text list) {
  for (const auto& glob : split(list, ',')) {
    for (const auto& rule : rules_matching(glob)) {
      (kEnable ? options.run.rules : options.disabled_rules).insert(rule);
      (kEnable ? options.disabled_rules : options.run.rules).erase(rule);
    }
  }
}

template <Format kFormat>
void set_output(Options& options, Text name) {
  options.outputs[kFormat] = name;
}

template <bool Options::*kFlag>
void set_flag(Options& options, Text value) {
  options.*kFlag = value == "true";
}

void set_leak_check(Options& options, Text mode) {
  (mode == "full" ? switch_rules<true> : switch_rules<false>)(options, "leak");
}

using enum OptionSpec::Value;
constexpr bool kRunOnly = true;

constexpr OptionSpec kOptions[] = {
    {"device", Choice, "auto|gpu|cpu", "Where kernels run; auto takes the CPU device only if there is no GPU",
     set_device, kRunOnly},
    {"enable", Rules, "RULE", "Turn rules on: names or globs, separated by commas", switch_rules<true>},
    {"disable", Rules, "RULE", "Turn rules off", switch_rules<false>},
    {"kernel", Globs, "GLOB", "Check inside these kernels only",
     [](Options& options, Text glob) { options.run.only_kernels.push_back(glob); }, kRunOnly},
    {"skip-kernel", Globs, "GLOB", "Do not check inside these kernels",
     [](Options& options, Text glob) { options.run.skip_kernels.push_back(glob); }, kRunOnly},
    {"timeout", Number, "TIME", "End the program after this long (90, 10m, 1h), and still report", set_timeout,
     kRunOnly},
    {"exit-on-first-error", None, "", "End the program at its first error", set_flag<&Options::exit_on_first_error>,
     kRunOnly},
    {"fail-on", Choice, "error|warning|never", "The least severity that fails the run (default: error)", set_fail_on},
    {"error-exitcode", Number, "N", "The status when findings fail the run (default: 66)", set_error_exit_code},
    {"baseline", Path, "FILE", "Fail only on findings that are not in this JSON report",
     [](Options& options, Text file) { options.baseline = file; }},
    {"allow-unchecked", None, "", "Pass even if part of the run went unchecked",
     [](Options& options, Text value) { options.gate.allow_unchecked = value == "true"; }},
    {"allow-no-cuda", None, "", "Pass a program that makes no CUDA call", set_flag<&Options::allow_no_cuda>, kRunOnly},
    {"json", Output, "FILE", "Write the report as JSON", set_output<Format::Json>},
    {"sarif", Output, "FILE", "Write it as SARIF 2.1.0, for GitHub code scanning", set_output<Format::Sarif>},
    {"junit", Output, "FILE", "Write it as JUnit XML", set_output<Format::Junit>},
    {"html", Output, "FILE", "Write it as one self-contained web page", set_output<Format::Html>},
    {"gitlab", Output, "FILE", "Write it as a GitLab Code Quality report", set_output<Format::CodeQuality>},
    {"log-file", Output, "FILE", "Write the text report here, and not to the terminal", set_output<Format::Log>},
    {"quiet", None, "", "Print only findings and what went unchecked", set_flag<&Options::quiet>},
    {"color", Choice, "auto|always|never", "Colour the text report; auto means on a terminal, unless NO_COLOR is set",
     set_colour},
    {"no-github", None, "", "In GitHub Actions, write no annotations and no job summary",
     [](Options& options, Text value) { options.github = value != "true"; }},
    {"source-root", Path, "DIR", "Name source files from this folder (default: the repository's root)",
     [](Options& options, Text folder) { options.source_root = folder; }, kRunOnly},
    {"tool", Choice, "memcheck|initcheck", "Act as CTest's CudaSanitizer, which passes this option",
     [](Options& options, Text) { options.ctest = options.allow_no_cuda = true; }, kRunOnly},
    {"leak-check", Choice, "full|no", "Turn the leak rule on or off, in CTest's spelling", set_leak_check, kRunOnly},
};

}  // namespace

Options::Options() {
  for (const auto& rule : all_rules()) {
    if (rule.on_by_default) run.rules.emplace(rule.name);
  }
}

std::vector<std::string> OptionSpec::choices() const { return split(value == Choice ? placeholder : "", '|'); }

void OptionSpec::apply(Options& options, const std::string& text) const {
  if (text.empty()) throw std::runtime_error("the value is empty");
  if (text.starts_with("--")) throw std::runtime_error(fmt::format("the value is missing before {}", text));
  if (const auto allowed = choices(); !allowed.empty() && std::count(allowed.begin(), allowed.end(), text) == 0) {
    throw std::runtime_error(fmt::format("`{}` is not one of {}", text, fmt::join(allowed, ", ")));
  }
  set(options, text);
}

std::span<const OptionSpec> option_specs() { return kOptions; }

}  // namespace cuvet
