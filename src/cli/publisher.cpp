#include "src/cli/publisher.h"

#include <fmt/format.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "src/report/escape.h"
#include "src/report/formats.h"
#include "src/report/wording.h"
#include "src/run/machine.h"

namespace cuvet {
namespace {

std::string render(Format format, const Report& report, const Gate& gate) {
  switch (format) {
    case Format::Json:
      return render_json(report);
    case Format::Sarif:
      return render_sarif(report);
    case Format::Junit:
      return render_junit(report, {.from = gate.fail_on, .shortfalls = !gate.allow_unchecked});
    case Format::Html:
      return render_html(report);
    case Format::CodeQuality:
      return render_code_quality(report);
    case Format::Log:
      break;
  }
  return render_text(report);
}

bool wants_colour(int descriptor) {
  return isatty(descriptor) != 0 && environment_value("NO_COLOR").empty() && environment_value("TERM") != "dumb";
}

}  // namespace

Publisher::Publisher(const Options& options, const std::optional<Rank>& rank, int terminal)
    : options_(options), terminal_(terminal), style_{.quiet = options.quiet, .ctest = options.ctest} {
  std::set<std::filesystem::path> targets;
  for (const auto& [format, name] : options.outputs) {
    const auto& target = files_.emplace(format, expand_output_name(name, rank)).first->second.target();
    if (!targets.insert(target).second && OutputFile::is_replaceable(target)) {
      throw std::runtime_error(fmt::format("two outputs would both be written to {}", name));
    }
    if (target == "-" || target == "/dev/stdout") terminal_ = STDERR_FILENO;
  }
  style_.colour = options.colour == Colour::Always ||
                  (options.colour == Colour::Auto && !files_.contains(Format::Log) && wants_colour(terminal_));
}

template <typename Write>
bool Publisher::attempt(Write write) {
  try {
    write();
    return true;
  } catch (const std::system_error& error) {
    if (failures_.insert(error.what()).second) complain(error.what());
    return false;
  }
}

void Publisher::print(const ReportedFinding& finding, const Report& report) {
  write_text(render_finding(finding, report, style_));
}

bool Publisher::publish(const Report& report) {
  std::string text;
  for (const auto& finding : report.findings) {
    if (finding.is_active()) text += (finding.printed ? render_additions : render_finding)(finding, report, style_);
  }
  write_text(text + render_closing(report, style_));
  if (files_.contains(Format::Log) && options_.gate.failure_status(report) == kStatusFailed) {
    write_all(STDERR_FILENO, render_closing(report, {.quiet = true}));
  }
  for (auto& file : files_) {
    if (file.first != Format::Log) attempt([&] { file.second.replace(render(file.first, report, options_.gate)); });
  }
  if (options_.github && environment_value("GITHUB_ACTIONS") == "true") write_for_github(report);
  return failures_.empty();
}

// The log grows as findings come, so that it can be followed and outlives a kill.
void Publisher::write_text(const std::string& text) {
  const bool written = attempt([&] {
    if (const auto log = files_.find(Format::Log); log == files_.end()) {
      const int error = write_all(terminal_, text);
      // A reader that has seen enough, such as `head`, is no failure.
      if (error != 0 && error != EPIPE)
        throw std::system_error(error, std::generic_category(), "cannot print the report");
    } else if (std::exchange(log_started_, true)) {
      log->second.append(text);
    } else {
      log->second.replace(text);
    }
  });
  if (!written && files_.contains(Format::Log)) write_all(STDERR_FILENO, text);
}

void Publisher::write_for_github(const Report& report) {
  const std::string annotations = render_github_annotations(report);
  // A workflow command counts only at the start of a line, and the program may have left one unfinished.
  if (!annotations.empty()) write_all(STDERR_FILENO, '\n' + annotations);
  const std::string summary = environment_value("GITHUB_STEP_SUMMARY");
  if (summary.empty() || (annotations.empty() && (options_.quiet || options_.ctest))) return;
  attempt([&] { OutputFile(summary).append(render_github_summary(report)); });
}

void complain(std::string_view message) { write_all(STDERR_FILENO, fmt::format("cuvet: {}\n", printable(message))); }

}  // namespace cuvet
