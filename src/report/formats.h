#pragma once

// The report as files for other programs. docs/reports.md describes each.

#include <filesystem>
#include <string>

#include "src/report/report.h"

namespace cuvet {

std::string render_json(const Report& report);
// Throws a message that names the file and the cause.
Report read_json(const std::filesystem::path& file);

std::string render_sarif(const Report& report);
std::string render_code_quality(const Report& report);
std::string render_html(const Report& report);

struct JunitFailures {
  std::optional<Severity> from;  // none: no finding fails
  bool shortfalls = true;
};
std::string render_junit(const Report& report, JunitFailures failures);

// Workflow commands for the log, and Markdown for the job's summary.
std::string render_github_annotations(const Report& report);
std::string render_github_summary(const Report& report);

}  // namespace cuvet
