// The two commands that end in a report: checking a program, and merging saved reports.

#include <unistd.h>

#include <algorithm>

#include "src/cli/commands.h"
#include "src/cli/publisher.h"
#include "src/report/builder.h"
#include "src/report/formats.h"
#include "src/report/merge.h"

namespace cuvet {
namespace {

constexpr int kStatusAfterSignal = 128;
// Under --exit-on-first-error, how long a finding may gather its consequences.
constexpr std::chrono::milliseconds kHastySettlingTime{100};

Triage make_triage(const Options& options) {
  std::optional<Report> baseline;
  if (!options.baseline.empty()) baseline = read_json(options.baseline);
  return {options.suppressions, baseline};
}

std::filesystem::path source_root(const Options& options) {
  if (options.source_root.empty()) return default_source_root();
  if (!std::filesystem::is_directory(options.source_root)) {
    throw std::runtime_error("the source root " + options.source_root.string() + " is not a folder");
  }
  return options.source_root;
}

// Under --exit-on-first-error.
bool ends_the_run(const ReportedFinding& finding, const Gate& gate) {
  return (finding.is_active() && finding.severity == Severity::Error) || gate.fails_on(finding);
}

int own_status(const ProgramEnd& program) {
  return program.signal ? kStatusAfterSignal + *program.signal : program.exit_code.value_or(kStatusFailed);
}

}  // namespace

int check_program(const Options& options, const Command& command) {
  const std::optional<Rank> rank = launcher_rank();
  Publisher publisher(options, rank, STDERR_FILENO);
  Triage triage = make_triage(options);
  ReportBuilder builder(command, source_root(options), rank ? std::optional(rank->number) : std::nullopt);

  RunRequest request = options.run;
  request.command = command;
  if (options.exit_on_first_error) request.settling_time = kHastySettlingTime;
  request.on_finding = [&, early_triage = triage](const ProcessFinding& found) mutable {
    std::optional<ReportedFinding> finding = builder.preview(found);
    if (finding) early_triage.judge(*finding, builder.report().excerpts);
    if (!finding || !finding->is_active()) return false;
    publisher.print(*finding, builder.report());
    builder.mark_printed(found, *finding);
    return options.exit_on_first_error && ends_the_run(*finding, options.gate);
  };
  const RunResult result = run_program(request);

  Report report = std::move(builder).finish(result);
  if (result.cuda_calls == 0 && result.gaps.empty() && !options.allow_no_cuda) {
    report.coverage.gaps.emplace_back(
        "no CUDA call seen, so nothing was checked; if that is right, pass --allow-no-cuda");
  }
  triage.judge(report);
  if (!publisher.publish(report)) return kStatusFailed;
  return options.gate.failure_status(report).value_or(own_status(report.program));
}

int merge_reports(const Options& options, const std::vector<std::string>& files) {
  Publisher publisher(options, std::nullopt, STDOUT_FILENO);
  Triage triage = make_triage(options);
  ReportMerger merger;
  for (const auto& file : files) merger.add(read_json(file));
  Report report = std::move(merger).take();
  std::erase_if(report.findings, [&](const Finding& finding) { return options.disabled_rules.contains(finding.rule); });
  triage.judge(report);
  const bool still_ends = std::ranges::any_of(
      report.findings, [&](const ReportedFinding& finding) { return ends_the_run(finding, options.gate); });
  if (report.program.stopped && !still_ends) {
    report.coverage.gaps.emplace_back("the run was stopped at an error that is now excused; run it again");
  }
  if (!publisher.publish(report)) return kStatusFailed;
  return options.gate.failure_status(report).value_or(0);
}

}  // namespace cuvet
