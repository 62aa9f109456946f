#include "src/report/report.h"

#include <algorithm>

namespace cuvet {

const std::string* find_line(const Excerpts& excerpts, const std::string& file, std::uint32_t line) {
  const auto lines = excerpts.find(file);
  if (lines == excerpts.end()) return nullptr;
  const auto text = lines->second.find(line);
  return text == lines->second.end() ? nullptr : &text->second;
}

std::size_t Report::count_active(Severity severity) const {
  return std::count_if(findings.begin(), findings.end(), [severity](const ReportedFinding& finding) {
    return finding.is_active() && finding.severity == severity;
  });
}

}  // namespace cuvet
