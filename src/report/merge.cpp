#include "src/report/merge.h"

#include <fmt/format.h>

#include <algorithm>

#include "src/report/fingerprint.h"

namespace cuvet {
namespace {

bool contains(const std::vector<std::string>& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

void add_missing(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const auto& item : more) {
    if (!contains(list, item)) list.push_back(item);
  }
}

void merge_into(ReportedFinding& kept, ReportedFinding& other) {
  kept.count += other.count;
  kept.severity = std::max(kept.severity, other.severity);
  kept.commands.merge(other.commands);
  kept.ranks.merge(other.ranks);
  if (!kept.printed) kept.printed = std::move(other.printed);
  // One origin's excuse does not cover another's.
  if (!other.suppressed) kept.suppressed.reset();
  kept.in_baseline &= other.in_baseline;
}

void merge_into(Coverage& kept, Coverage& other) {
  if (kept.cuda_calls && other.cuda_calls) {
    *kept.cuda_calls += *other.cuda_calls;
  } else {
    kept.cuda_calls.reset();
  }
  kept.checked.merge(other.checked);
  kept.library.merge(other.library);
  kept.filtered.merge(other.filtered);
  kept.unchecked.merge(other.unchecked);
  kept.kernels_checked = std::max({kept.kernels_checked, other.kernels_checked, std::uint64_t{kept.checked.size()}});
  add_missing(kept.gaps, other.gaps);
  kept.failed |= other.failed;
  kept.dropped_accesses += other.dropped_accesses;
}

// The first failure stands for all.
void merge_into(ProgramEnd& kept, const ProgramEnd& other) {
  if (!kept.signal && kept.exit_code.value_or(0) == 0) {
    kept.exit_code = other.exit_code;
    kept.signal = other.signal;
  }
  kept.timed_out |= other.timed_out;
  kept.stopped |= other.stopped;
  add_missing(kept.running_kernels, other.running_kernels);
}

}  // namespace

bool Causes::add(std::uint32_t origin, ReportedFinding finding) {
  const Location& place = finding.location;
  Alike& alike = by_key_[fmt::format("{}\n{}\n{}\n{}\n{}", finding.rule, place.file.empty() ? place.object : place.file,
                                     place.line, place.function, message_shape(finding.message))];
  const std::size_t occurrence = alike.seen_by_origin[origin]++;
  if (occurrence < alike.findings.size()) {
    merge_into(findings_[alike.findings[occurrence]], finding);
    return false;
  }
  alike.findings.push_back(findings_.size());
  findings_.push_back(std::move(finding));
  return true;
}

std::vector<ReportedFinding> Causes::take() && {
  number_fingerprints(findings_);
  return std::move(findings_);
}

void ReportMerger::add(Report report) {
  const std::uint32_t origin = reports_++;
  for (auto& finding : report.findings) {
    if (origin > 0) finding.time_ns = 0;  // runs have no common clock, so only the first one's timeline is kept
    causes_.add(origin, std::move(finding));
  }
  if (origin == 0) {
    merged_ = std::move(report);
    return;
  }
  merged_.ranks.merge(report.ranks);
  if (merged_.device_name.find(report.device_name) == std::string::npos) {
    merged_.device_name += " and " + report.device_name;
  }
  merge_into(merged_.program, report.program);
  merge_into(merged_.coverage, report.coverage);
  std::erase_if(merged_.unused_suppressions,
                [&](const std::string& entry) { return !contains(report.unused_suppressions, entry); });
  for (auto& [file, lines] : report.excerpts) merged_.excerpts[file].merge(lines);
  merged_.timeline_omitted += report.timeline.size() + report.timeline_omitted;
}

Report ReportMerger::take() && {
  merged_.findings = std::move(causes_).take();
  return std::move(merged_);
}

}  // namespace cuvet
