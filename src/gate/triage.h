#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/report/report.h"

namespace cuvet {

// An entry of cuvet.toml. Every glob that is given has to match.
struct Suppression {
  std::string rule = "*", file = "*", function = "*";
  std::string reason;
  std::string origin;  // FILE:LINE
};

// Sets aside the findings that the team knows of: suppressed ones, and those in the baseline.
class Triage {
 public:
  Triage(std::vector<Suppression> suppressions, const std::optional<Report>& baseline);

  // A finding of the baseline excuses one finding and is used up, so judge each cause once.
  void judge(ReportedFinding& finding, const Excerpts& excerpts);
  // Judges all findings, and lists the suppressions that none needed.
  void judge(Report& report);

 private:
  bool claim_from_baseline(const ReportedFinding& finding);

  std::vector<Suppression> suppressions_;
  std::vector<bool> used_;
  std::optional<std::multimap<std::string, std::string>> baseline_;  // the file, by fingerprint
};

}  // namespace cuvet
