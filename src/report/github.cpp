#include <fmt/format.h>

#include "src/report/escape.h"
#include "src/report/formats.h"
#include "src/report/names.h"
#include "src/report/text.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

// GitHub shows ten annotations of each level for a step, and refuses a step's summary past 1 MiB.
constexpr std::size_t kMaxAnnotations = 10, kMaxSummaryBytes = 200'000;

std::string command_data(std::string_view text) {
  return percent_encode(text, [](unsigned char c) { return c == '%' || c == '\n'; });
}

std::string property(std::string_view text) {
  return percent_encode(printable(text), [](unsigned char c) { return c == '%' || c == ':' || c == ','; });
}

std::string annotation(const ReportedFinding& finding, const Report& report) {
  const Location& place = finding.location;
  std::string properties;
  if (!place.file.empty()) properties += fmt::format("file={},", property(place.file));
  if (place.line != 0) properties += fmt::format("line={},", place.line);
  return fmt::format("::{} {}title={}::{}\n", name_of(finding.severity), properties, property("cuvet " + finding.rule),
                     command_data(plain_description(finding, report)));
}

// Markdown is not interpreted between <pre> and </pre>, blank lines or not.
std::string verbatim(std::string_view text) {
  return fmt::format("<pre>{}</pre>\n\n", escape_markup(text.substr(0, text.find_last_not_of('\n') + 1)));
}

}  // namespace

std::string render_github_annotations(const Report& report) {
  std::string text;
  std::map<Severity, std::size_t> wanted;
  std::size_t left_out = 0;
  for (const auto& finding : report.findings) {
    if (!finding.is_active()) continue;
    if (++wanted[finding.severity] <= kMaxAnnotations) {
      text += annotation(finding, report);
    } else {
      ++left_out;
    }
  }
  if (left_out > 0) text += fmt::format("::notice title=cuvet::{} more findings are in the log\n", left_out);
  for (const auto& line : shortfall_lines(report))
    text += fmt::format("::warning title=cuvet::{}\n", command_data(line));
  return text;
}

std::string render_github_summary(const Report& report) {
  std::string text = fmt::format("<h3>cuvet <code>{}</code></h3>\n\n", escape_markup(command_text(report.command)));
  text += verbatim(render_closing(report));
  std::size_t left_out = 0;
  for (const auto& finding : report.findings) {
    if (!finding.is_active()) continue;
    if (text.size() < kMaxSummaryBytes) {
      text += verbatim(render_finding(finding, report));
    } else {
      ++left_out;
    }
  }
  return left_out == 0 ? text : text + fmt::format("{} more findings are in the log.\n\n", left_out);
}

}  // namespace cuvet
