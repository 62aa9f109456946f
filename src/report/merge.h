#pragma once

#include <map>
#include <string>
#include <vector>

#include "src/report/report.h"

namespace cuvet {

// Gathers the findings of several origins (processes, or saved reports) into one finding per cause. Two findings of
// one origin stay two, since the rules have already told them apart.
class Causes {
 public:
  // Whether the cause is new.
  bool add(std::uint32_t origin, ReportedFinding finding);
  // In order of arrival, each with a fingerprint of its own.
  std::vector<ReportedFinding> take() &&;

 private:
  struct Alike {
    std::vector<std::size_t> findings;
    std::map<std::uint32_t, std::size_t> seen_by_origin;
  };
  std::map<std::string, Alike> by_key_;
  std::vector<ReportedFinding> findings_;
};

// Takes one report at a time, so that memory follows the causes and not the number of reports.
class ReportMerger {
 public:
  void add(Report report);
  Report take() &&;

 private:
  Report merged_;
  Causes causes_;
  std::uint32_t reports_ = 0;
};

}  // namespace cuvet
