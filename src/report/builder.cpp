#include "src/report/builder.h"

#include <algorithm>
#include <fstream>

#include "src/report/fingerprint.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kContextLines = 3;
constexpr std::size_t kMaxLineLength = 500;
// Keeps a cluster's reports quick to merge, and is more than a drawing can show.
constexpr std::size_t kMaxTimelineEntries = 1000;

std::uint64_t since(std::uint64_t start, std::uint64_t time) { return time > start ? time - start : 0; }

Coverage coverage_of(const RunResult& result) {
  Coverage coverage{.cuda_calls = result.cuda_calls, .dropped_accesses = result.dropped_accesses};
  for (const auto& kernel : result.kernels) {
    switch (kernel.status) {
      case KernelStatus::Checked:
        coverage.checked.insert(kernel.name);
        ++coverage.kernels_checked;
        break;
      case KernelStatus::Unchecked:
        coverage.unchecked[kernel.name] = {kernel.reason, kernel.remedy};
        break;
      case KernelStatus::Library:
        coverage.library.insert(kernel.name);
        break;
      case KernelStatus::Filtered:
        coverage.filtered.insert(kernel.name);
        break;
    }
  }
  for (const auto& gap : result.gaps) {
    coverage.gaps.push_back(gap.what);
    coverage.failed |= gap.fatal;
  }
  return coverage;
}

void copy_timeline(const RunResult& result, Report& report) {
  const std::size_t kept = std::min(result.timeline.size(), kMaxTimelineEntries);
  report.timeline.assign(result.timeline.begin(), result.timeline.begin() + kept);
  report.timeline_omitted = result.timeline_omitted + (result.timeline.size() - kept);
  for (auto& entry : report.timeline) {
    entry.start_ns = since(result.start_ns, entry.start_ns);
    entry.end_ns = std::max(entry.start_ns, since(result.start_ns, entry.end_ns));
  }
}

}  // namespace

ReportBuilder::ReportBuilder(Command command, const fs::path& root, std::optional<std::uint32_t> rank) {
  report_.command = std::move(command);
  report_.root = fs::weakly_canonical(fs::absolute(root));
  if (rank) report_.ranks.insert(*rank);
}

std::optional<ReportedFinding> ReportBuilder::preview(const ProcessFinding& found) {
  ReportedFinding finding = adopt(found);
  if (!previewed_.add(found.process, finding)) return std::nullopt;
  return finding;
}

void ReportBuilder::mark_printed(const ProcessFinding& found, const ReportedFinding& previewed) {
  printed_[{found.process, found.finding.id}] = evidence_lines(previewed, report_);
}

Report ReportBuilder::finish(const RunResult& result) && {
  Causes causes;
  for (const auto& found : result.findings) {
    ReportedFinding finding = adopt(found);
    finding.time_ns = since(result.start_ns, finding.time_ns);
    if (const auto shown = printed_.find({found.process, finding.id}); shown != printed_.end()) {
      finding.printed = shown->second;
    }
    causes.add(found.process, std::move(finding));
  }
  report_.findings = std::move(causes).take();
  report_.device = result.device;
  report_.device_was_chosen = result.device_was_chosen;
  report_.device_name = result.device_name;
  report_.program = {result.exit_code, result.signal, result.timed_out, result.stopped, result.running_kernels};
  report_.coverage = coverage_of(result);
  copy_timeline(result, report_);
  return std::move(report_);
}

ReportedFinding ReportBuilder::adopt(const ProcessFinding& found) {
  ReportedFinding finding{found.finding};
  adopt(finding.location, kContextLines);
  for (auto& related : finding.related) adopt(related.location, 1);
  for (auto& frame : finding.stack) adopt(frame, 1);
  finding.fingerprint = fingerprint_of(finding, report_.excerpts);
  finding.commands = {found.command};
  finding.ranks = report_.ranks;
  return finding;
}

void ReportBuilder::adopt(Location& place, std::uint32_t context_lines) {
  if (!place.object.empty()) place.object = name_from_root(place.object);
  if (place.file.empty()) return;
  place.file = name_from_root(place.file);
  if (place.line == 0 || place.owner != Owner::User) return;
  const auto& lines = lines_of(place.file);
  const std::size_t last = std::min(std::size_t{place.line} + context_lines, lines.size());
  for (std::size_t line = std::max(place.line, context_lines + 1) - context_lines; line <= last; ++line) {
    report_.excerpts[place.file].try_emplace(line, lines[line - 1]);
  }
}

const std::string& ReportBuilder::name_from_root(const std::string& file) {
  const auto [entry, is_new] = names_.try_emplace(file, fs::path(file).lexically_normal());
  std::error_code error;
  if (!is_new || report_.root == "/" || (file.front() != '/' && !fs::exists(file, error))) return entry->second;
  const fs::path absolute = fs::absolute(file, error);
  for (const fs::path& spelling : {absolute.lexically_normal(), fs::weakly_canonical(absolute, error)}) {
    const fs::path relative = spelling.lexically_relative(report_.root);
    if (!relative.empty() && *relative.begin() != "..") return entry->second = relative;
  }
  return entry->second = absolute.lexically_normal();
}

const std::vector<std::string>& ReportBuilder::lines_of(const std::string& file) {
  const auto [entry, is_new] = sources_.try_emplace(file);
  const fs::path path = fs::path(report_.root) / file;
  std::error_code error;
  if (!is_new || !fs::is_regular_file(path, error)) return entry->second;
  std::ifstream stream(path, std::ios::binary);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    entry->second.push_back(line.size() > kMaxLineLength ? line.substr(0, kMaxLineLength) + "..." : line);
  }
  return entry->second;
}

}  // namespace cuvet
