#pragma once

// The one model that every output is rendered from, whether it comes from a run or from saved JSON.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rules/finding.h"
#include "src/run/run.h"

namespace cuvet {

using Command = std::vector<std::string>;

struct Suppressed {
  std::string by;  // FILE:LINE of the comment or of the entry in cuvet.toml
  std::string reason;
};

// Its files are relative to the report's root where they lie under it. Its time counts from the start of the run, and
// is 0 if it has no place on the report's timeline.
struct ReportedFinding : Finding {
  std::string fingerprint;
  std::set<Command> commands;
  std::set<std::uint32_t> ranks;
  std::optional<Suppressed> suppressed;
  bool in_baseline = false;
  std::optional<std::vector<std::string>> printed;  // its evidence, if it was printed while the program ran

  bool is_active() const { return !suppressed && !in_baseline; }
};

// The lines around the findings' places, by file and line, so that a saved report needs no checkout.
using Excerpts = std::map<std::string, std::map<std::uint32_t, std::string>>;
const std::string* find_line(const Excerpts& excerpts, const std::string& file, std::uint32_t line);

struct UncheckedKernel {
  std::string reason, remedy;
};

struct Coverage {
  std::optional<std::uint64_t> cuda_calls;
  std::uint64_t kernels_checked = 0;
  std::set<std::string> checked, library, filtered;  // names, so that merging counts a kernel once
  std::map<std::string, UncheckedKernel> unchecked;
  std::vector<std::string> gaps;
  bool failed = false;  // a gap that no option allows
  std::uint64_t dropped_accesses = 0;

  bool is_complete() const { return unchecked.empty() && gaps.empty() && !failed; }
};

struct ProgramEnd {
  std::optional<int> exit_code, signal;
  bool timed_out = false;
  bool stopped = false;  // by --exit-on-first-error
  std::vector<std::string> running_kernels;
};

struct Report {
  Command command;
  std::string root;
  std::set<std::uint32_t> ranks;
  DeviceKind device = DeviceKind::Gpu;
  bool device_was_chosen = false;
  std::string device_name;
  ProgramEnd program;
  Coverage coverage;
  std::vector<ReportedFinding> findings;
  std::vector<std::string> unused_suppressions;
  Excerpts excerpts;
  std::vector<TimelineEntry> timeline;  // from the start of the run
  std::uint64_t timeline_omitted = 0;

  std::size_t count_active(Severity severity) const;
};

}  // namespace cuvet
