#include "src/report/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "src/report/escape.h"
#include "src/report/names.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

// Select Graphic Rendition codes. The terminal's own palette keeps them readable on any background.
constexpr std::string_view kBold = "1", kRed = "1;31", kGreen = "1;32", kYellow = "1;33", kBlue = "1;34";

std::string paint(std::string_view text, std::string_view code, TextStyle style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

bool lacks_lines(const ReportedFinding& finding) {
  const auto has_no_line = [](const Location& place) {
    return place.owner == Owner::User && place.line == 0 && place != Location{};
  };
  return finding.is_active() &&
         (has_no_line(finding.location) || finding.location == Location{} ||
          std::any_of(finding.related.begin(), finding.related.end(),
                      [&](const RelatedPlace& related) { return has_no_line(related.location); }));
}

std::string_view summary_colour(const Report& report) {
  if (report.count_active(Severity::Error) > 0) return kRed;
  const bool clean = report.count_active(Severity::Warning) == 0 && shortfall_lines(report).empty();
  return clean && !report.program.signal ? kGreen : kYellow;
}

}  // namespace

std::string render_finding(const ReportedFinding& finding, const Report& report, TextStyle style) {
  const bool is_error = finding.severity == Severity::Error;
  const std::string rule = printable(finding.rule);
  const std::string number = fmt::format("{:>2}", finding.location.line);
  const std::string margin(number.size(), ' ');

  std::string text = style.ctest ? fmt::format("========= {}: {}\n", is_error ? "Error" : "Warning", rule) : "";
  text += paint(fmt::format("{}[{}]", name_of(finding.severity), rule), is_error ? kRed : kYellow, style);
  text += paint(": " + printable(finding.message), kBold, style) + '\n';
  if (const std::string place = full_place(finding.location); !place.empty()) {
    text += fmt::format("{}{} {}\n", margin, paint("-->", kBlue, style), place);
  }
  if (const std::string* line = find_line(report.excerpts, finding.location.file, finding.location.line)) {
    text += fmt::format("{} {}\n", paint(number + " |", kBlue, style), printable(replace_all(*line, "\t", "    ")));
  }
  for (const auto& line : evidence_lines(finding, report)) {
    text += fmt::format("{} {} {}\n", margin, paint("=", kBlue, style), line);
  }
  if (!finding.fix.empty())
    text += fmt::format("{}{} {}\n", margin, paint("fix:", kGreen, style), printable(finding.fix));
  return text + '\n';
}

std::string render_additions(const ReportedFinding& finding, const Report& report, TextStyle style) {
  std::string text;
  for (const auto& line : evidence_lines(finding, report)) {
    if (std::count(finding.printed->begin(), finding.printed->end(), line) > 0) continue;
    text += fmt::format("   {} {}\n", paint("=", kBlue, style), line);
  }
  if (text.empty()) return text;
  return fmt::format("{} more on the {} at {}, above\n{}\n", paint("note:", kBold, style), name_of(finding.severity),
                     short_place(finding.location), text);
}

std::string render_closing(const Report& report, TextStyle style) {
  std::string text;
  for (const auto& line : shortfall_lines(report))
    text += fmt::format("{} {}\n", paint("cuvet:", kYellow, style), line);
  if (style.quiet) return text;
  const std::string note = paint("note:", kBold, style);
  for (const auto& entry : report.unused_suppressions) {
    text += fmt::format("{} unused suppression at {}\n", note, printable(entry));
  }
  if (std::any_of(report.findings.begin(), report.findings.end(), lacks_lines)) {
    text += note + " compile with `nvcc -g -lineinfo` to get source lines and variable names\n";
  }
  return text + fmt::format("{} {}\n", paint("cuvet:", summary_colour(report), style), summary_line(report));
}

std::string render_text(const Report& report) {
  std::string text;
  for (const auto& finding : report.findings) {
    if (finding.is_active()) text += render_finding(finding, report);
  }
  return text + render_closing(report);
}

}  // namespace cuvet
