#include "src/gate/gate.h"

#include <algorithm>

namespace cuvet {

bool Gate::fails_on(const ReportedFinding& finding) const {
  return finding.is_active() && fail_on && finding.severity >= *fail_on;
}

std::optional<int> Gate::failure_status(const Report& report) const {
  if (report.coverage.failed) return kStatusFailed;
  const bool has_failure = std::any_of(report.findings.begin(), report.findings.end(),
                                       [this](const ReportedFinding& finding) { return fails_on(finding); });
  if (has_failure && error_exit_code != 0) return error_exit_code;
  if (report.program.timed_out) return kStatusTimedOut;
  if (!report.coverage.is_complete() && !allow_unchecked) return kStatusFailed;
  return std::nullopt;
}

}  // namespace cuvet
