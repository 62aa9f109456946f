#include "src/run/checked_process.h"

#include <fmt/core.h>

namespace cuvet {

CheckedProcess::CheckedProcess(pid_t pid, int ring, std::uint32_t number, const RunRequest& request,
                               ObjectCache& objects, RunResult& result)
    : pid_(pid),
      number_(number),
      request_(request),
      result_(result),
      ring_(ring),
      program_(objects),
      checker_(program_, kernels_, request.rules),
      tally_(result, number, kernels_) {}

void CheckedProcess::observe(const Event& event) {
  if (const auto* started = std::get_if<ProcessStarted>(&event)) command_ = started->command;
  program_.observe(event);
  kernels_.observe(event);
  checker_.observe(event);
  tally_.observe(event);
}

bool CheckedProcess::read_some() {
  constexpr int kBatch = 4096;
  // A record is started a few instructions after its place is taken, so this is no race: its start was wiped.
  constexpr std::chrono::seconds kLongestStarvation{3};
  int count = 0;
  for (const Event* event = nullptr; count < kBatch && (event = ring_.next(false)) != nullptr; ++count) observe(*event);
  if (count != 0 || !ring_.starved()) {
    starved_since_.reset();
  } else if (!starved_since_) {
    starved_since_ = Clock::now();
  } else if (Clock::now() - *starved_since_ > kLongestStarvation) {
    ring_.abandon();
  }
  return count != 0;
}

void CheckedProcess::announce_findings(Clock::duration settling_time) {
  if (!request_.on_finding) return;
  const Clock::time_point now = Clock::now();
  const bool due =
      unsettled_since_ ? now - *unsettled_since_ >= settling_time : checker_.finding_count() != finding_count_;
  if (!due) return;
  finding_count_ = checker_.finding_count();
  unsettled_since_.reset();
  for (Finding& finding : checker_.findings()) {
    Waiting& waiting = findings_.try_emplace(finding.id, Waiting{now}).first->second;
    if (waiting.announced || result_.stopped) continue;
    if (now - waiting.since < settling_time) {
      unsettled_since_ = now;
      continue;
    }
    waiting.announced = true;
    result_.stopped = request_.on_finding({std::move(finding), number_, command_});
  }
}

void CheckedProcess::finish(bool gone) {
  if (gone) {
    while (const Event* event = ring_.next(true)) observe(*event);
  }
  const std::string program = command_.empty() ? "a process" : fmt::format("`{}`", command_[0]);
  if (ring_.damaged()) {
    add_gap(result_,
            {fmt::format("{} overwrote the memory that carries cuvet's events, so the rest of its run was not checked",
                         program)});
  } else if (!gone) {
    add_gap(result_, {fmt::format("{} was still running in the background, so the rest of its run was not checked; "
                                  "make the command wait for it",
                                  program)});
  }
  checker_.finish();
  tally_.finish();
  for (Finding& finding : checker_.findings()) result_.findings.push_back({std::move(finding), number_, command_});
}

}  // namespace cuvet
