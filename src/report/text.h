#pragma once

#include <string>

#include "src/report/report.h"

namespace cuvet {

struct TextStyle {
  bool colour = false;
  bool quiet = false;  // only what needs attention: no hints and no summary
  bool ctest = false;  // each finding starts with a line that CTest counts as a defect
};

std::string render_finding(const ReportedFinding& finding, const Report& report, TextStyle style = {});
// The evidence that a printed finding has gained since; empty if there is none.
std::string render_additions(const ReportedFinding& finding, const Report& report, TextStyle style);
// What follows the findings: what went unchecked, hints and the summary.
std::string render_closing(const Report& report, TextStyle style = {});
// The active findings, and the closing.
std::string render_text(const Report& report);

}  // namespace cuvet
