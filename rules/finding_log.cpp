#include "rules/finding_log.h"

#include <algorithm>

namespace cuvet::rules {
namespace {

constexpr std::size_t kMostRelated = 12;
constexpr std::size_t kMostNotes = 8;
// These keep the numbers of lines, of stacks without lines and of call sites apart.
constexpr std::uint64_t kNoLine = std::uint64_t{1} << 32, kCallSite = std::uint64_t{1} << 60;

}  // namespace

std::uint64_t FindingLog::line_of(StackId stack) {
  auto [found, added] = stack_lines_.try_emplace(stack, kNoLine + stack);
  if (added) {
    const Location location = program_.locate(stack);
    if (location.line != 0) {
      found->second = line_of(location);
    } else if (const Address site = program_.call_site(stack)) {
      found->second = kCallSite + site;
    }
  }
  return found->second;
}

std::uint64_t FindingLog::line_of(const Location& location) {
  return lines_.try_emplace({location.file, location.line, location.function}, lines_.size() + 1).first->second;
}

Finding* FindingLog::find(std::string_view rule, const Key& key) {
  const auto found = by_key_.find({rule, key});
  return found == by_key_.end() ? nullptr : found->second;
}

Finding& FindingLog::draft(std::string_view rule, const Key& key, const Place& place) {
  Finding& finding = findings_.emplace_back();
  finding.rule = rule;
  finding.time_ns = place.time_ns;
  if (place.stack != 0) {
    finding.location = program_.locate(place.stack);
    finding.stack = program_.frames(place.stack);
  }
  alias(key, finding);
  return finding;
}

void FindingLog::publish(Finding& finding) {
  if (finding.id != 0) return;
  published_.push_back(&finding);
  finding.id = static_cast<std::uint32_t>(published_.size());
}

std::vector<Finding> FindingLog::sorted() const {
  std::vector<const Finding*> order = published_;
  std::stable_sort(order.begin(), order.end(), [](const Finding* a, const Finding* b) {
    return std::pair(b->severity, a->time_ns) < std::pair(a->severity, b->time_ns);
  });
  std::vector<Finding> findings;
  findings.reserve(order.size());
  for (const Finding* finding : order) findings.push_back(*finding);
  return findings;
}

std::uint64_t FindingLog::last_error_ns() const {
  std::uint64_t last = 0;
  for (const Finding* finding : published_) {
    if (finding->severity == Severity::Error) last = std::max(last, finding->time_ns);
  }
  return last;
}

void relate(Finding& finding, std::string label, const Location& location) {
  if (finding.related.size() >= kMostRelated || location == Location{}) return;
  const auto same = [&](const RelatedPlace& place) {
    return place.location == location && (location.line != 0 || place.label == label);
  };
  if (std::none_of(finding.related.begin(), finding.related.end(), same)) {
    finding.related.push_back({std::move(label), location});
  }
}

void move_to(Finding& finding, const Location& location, std::string old_label) {
  if (finding.location != location) relate(finding, std::move(old_label), finding.location);
  finding.location = location;
  finding.stack = {location};
}

void add_note(Finding& finding, std::string note) {
  if (note.empty() || finding.notes.size() >= kMostNotes) return;
  if (std::find(finding.notes.begin(), finding.notes.end(), note) == finding.notes.end()) {
    finding.notes.push_back(std::move(note));
  }
}

}  // namespace cuvet::rules
