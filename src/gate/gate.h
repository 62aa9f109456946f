#pragma once

#include <optional>

#include "src/report/report.h"

namespace cuvet {

inline constexpr int kStatusFindings = 66;
inline constexpr int kStatusTimedOut = 124;

// What makes a report fail.
struct Gate {
  std::optional<Severity> fail_on = Severity::Error;
  int error_exit_code = kStatusFindings;  // 0: findings leave the status alone
  bool allow_unchecked = false;

  bool fails_on(const ReportedFinding& finding) const;
  // None if the report passes.
  std::optional<int> failure_status(const Report& report) const;
};

}  // namespace cuvet
