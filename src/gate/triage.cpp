#include "src/gate/triage.h"

#include <fmt/format.h>

#include <algorithm>

#include "src/gate/allow_comment.h"
#include "src/gate/spelling.h"
#include "src/report/fingerprint.h"

namespace cuvet {
namespace {

// The glob may start at any folder of the path.
bool matches_file(const std::string& glob, const std::string& file) {
  const std::string pattern = glob.starts_with("./") ? glob.substr(2) : glob;
  const std::string rooted = file.starts_with('/') ? file : '/' + file;
  const std::string tail = pattern.ends_with('/') ? "*" : "";
  return matches_glob(pattern + tail, rooted) || matches_glob("*/" + pattern + tail, rooted);
}

bool matches(const Suppression& entry, const Finding& finding) {
  const Location& place = finding.location;
  return matches_glob(entry.rule, finding.rule) &&
         matches_file(entry.file, place.file.empty() ? place.object : place.file) &&
         (matches_glob(entry.function, place.function) ||
          matches_glob(entry.function, place.function.substr(0, place.function.find('('))));
}

// Whether two reports may mean one file. Their roots can differ, and two absolute paths tell nothing about that.
bool may_be_same_file(const std::string& a, const std::string& b) {
  return a == b || a.ends_with('/' + b) || b.ends_with('/' + a) || (a.starts_with('/') && b.starts_with('/'));
}

}  // namespace

Triage::Triage(std::vector<Suppression> suppressions, const std::optional<Report>& baseline)
    : suppressions_(std::move(suppressions)), used_(suppressions_.size()) {
  if (!baseline) return;
  baseline_.emplace();
  for (const auto& finding : baseline->findings) {
    if (!finding.suppressed) baseline_->emplace(unnumbered(finding.fingerprint), finding.location.file);
  }
}

void Triage::judge(ReportedFinding& finding, const Excerpts& excerpts) {
  if (!finding.suppressed) apply_allow_comments(finding, excerpts);
  for (std::size_t i = 0; i < suppressions_.size(); ++i) {
    if (!matches(suppressions_[i], finding)) continue;
    used_[i] = true;
    if (!finding.suppressed) finding.suppressed = {suppressions_[i].origin, suppressions_[i].reason};
  }
  if (baseline_) finding.in_baseline = !finding.suppressed && claim_from_baseline(finding);
}

void Triage::judge(Report& report) {
  for (auto& finding : report.findings) judge(finding, report.excerpts);
  if (suppressions_.empty()) return;
  report.unused_suppressions.clear();
  for (std::size_t i = 0; i < suppressions_.size(); ++i) {
    const Suppression& entry = suppressions_[i];
    if (!used_[i]) report.unused_suppressions.push_back(fmt::format("{} ({})", entry.origin, entry.reason));
  }
}

bool Triage::claim_from_baseline(const ReportedFinding& finding) {
  const auto [first, last] = baseline_->equal_range(unnumbered(finding.fingerprint));
  const auto known = std::find_if(
      first, last, [&](const auto& entry) { return may_be_same_file(entry.second, finding.location.file); });
  if (known == last) return false;
  baseline_->erase(known);
  return true;
}

}  // namespace cuvet
