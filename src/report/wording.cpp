#include "src/report/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "src/report/escape.h"

namespace cuvet {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t kNamesShown = 3;

std::string counted(std::uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

std::string joined(const Lines& parts, std::string_view separator = ", ") {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string aside(const Lines& parts) { return parts.empty() ? "" : " (" + joined(parts) + ")"; }

std::string first_few(Lines names) {
  const std::size_t total = names.size();
  if (total <= kNamesShown) return joined(names);
  names.resize(kNamesShown);
  return fmt::format("{} and {} more", joined(names), total - kNamesShown);
}

std::string kernel_names(Lines names) {
  const char* noun = names.size() == 1 ? "kernel " : "kernels ";
  for (auto& name : names) name = fmt::format("`{}`", printable(name));
  return noun + first_few(std::move(names));
}

// "ranks 0-3, 7"
std::string rank_list(const std::set<std::uint32_t>& ranks) {
  Lines runs;
  for (auto at = ranks.begin(); at != ranks.end();) {
    const std::uint32_t first = *at;
    std::uint32_t last = first;
    while (++at != ranks.end() && *at == last + 1) ++last;
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + joined(runs);
}

// The finding's own file needs its folder only once.
Location seen_from(const Finding& finding, Location place) {
  if (place.file == finding.location.file) place.file.erase(0, place.file.rfind('/') + 1);
  return place;
}

// A line for each label, with all its places.
Lines related_places(const Finding& finding) {
  Lines labels;
  std::map<std::string, std::set<std::pair<std::uint32_t, std::string>>> places;  // in order of line
  for (const auto& related : finding.related) {
    const auto [entry, is_new] = places.try_emplace(related.label);
    if (is_new) labels.push_back(related.label);
    std::string text = short_place(seen_from(finding, related.location));
    if (!text.empty()) entry->second.emplace(related.location.line, std::move(text));
  }
  for (auto& label : labels) {
    Lines texts;
    for (const auto& [line, text] : places[label]) texts.push_back(text);
    label = printable(label) + aside(texts);
  }
  return labels;
}

Lines callers(const Finding& finding) {
  Lines lines;
  auto frame = std::find_if(finding.stack.begin(), finding.stack.end(), [&](const Location& place) {
    return place.function == finding.location.function && place.line == finding.location.line;
  });
  if (frame == finding.stack.end()) return lines;
  while (++frame != finding.stack.end()) {
    const bool is_related = std::any_of(finding.related.begin(), finding.related.end(), [&](const RelatedPlace& other) {
      return other.location.file == frame->file && other.location.line == frame->line;
    });
    if (frame->owner != Owner::User || frame->line == 0 || is_related) continue;
    lines.push_back(full_place(seen_from(finding, *frame)));
  }
  return lines;
}

std::string finding_counts(const Report& report) {
  Lines active, excused;
  if (const auto errors = report.count_active(Severity::Error)) active.push_back(counted(errors, "error", "errors"));
  if (const auto warnings = report.count_active(Severity::Warning)) {
    active.push_back(counted(warnings, "warning", "warnings"));
  }
  std::size_t suppressed = 0, known = 0;
  for (const auto& finding : report.findings) {
    if (!finding.is_active()) ++(finding.suppressed ? suppressed : known);
  }
  if (suppressed > 0) excused.push_back(fmt::format("{} suppressed", suppressed));
  if (known > 0) excused.push_back(fmt::format("{} in the baseline", known));
  if (active.empty()) {
    active.emplace_back(known > 0 ? "no new findings" : "no findings");
    if (!report.coverage.is_complete() || report.program.timed_out) active.emplace_back("but not fully checked");
  }
  return joined(active) + aside(excused);
}

std::string device_text(const Report& report) {
  const bool on_cpu = report.device == DeviceKind::Cpu;
  std::string text = printable(report.device_name);
  if (text.empty()) text = on_cpu ? "CPU device" : "GPU";
  return on_cpu && report.device_was_chosen ? text + " (no GPU here)" : text;
}

std::string kernel_counts(const Coverage& coverage) {
  if (coverage.cuda_calls == 0) return "no CUDA call seen";
  const std::uint64_t launched =
      coverage.kernels_checked + coverage.unchecked.size() + coverage.library.size() + coverage.filtered.size();
  if (launched == 0) return "no kernel launched";
  Lines left_out;
  if (!coverage.library.empty()) left_out.push_back(fmt::format("{} in libraries", coverage.library.size()));
  if (!coverage.filtered.empty()) left_out.push_back(fmt::format("{} filtered out", coverage.filtered.size()));
  return fmt::format("{} of {} kernels checked{}", coverage.kernels_checked, launched, aside(left_out));
}

std::string program_end(const ProgramEnd& program) {
  if (program.timed_out) return "timed out";
  if (program.stopped) return "stopped at the first error";
  if (!program.signal) return "";
  const char* name = sigabbrev_np(*program.signal);
  return name != nullptr ? fmt::format("ended by SIG{}", name) : fmt::format("ended by signal {}", *program.signal);
}

}  // namespace

std::string short_place(const Location& place) {
  if (place.file.empty()) return printable(place.function.empty() ? place.object : place.function);
  return place.line == 0 ? printable(place.file) : fmt::format("{}:{}", printable(place.file), place.line);
}

std::string full_place(const Location& place) {
  const std::string where = place.file.empty() ? printable(place.object) : short_place(place);
  if (where.empty() || place.function.empty()) return where + printable(place.function);
  return where + " in " + printable(place.function);
}

std::string command_text(const Command& command) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_-+=./:,@%", c) != nullptr; };
  Lines words;
  for (const auto& word : command) {
    const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), is_plain);
    words.push_back(plain ? word : "'" + replace_all(word, "'", "'\\''") + "'");
  }
  return printable(joined(words, " "));
}

Lines evidence_lines(const ReportedFinding& finding, const Report& report) {
  Lines lines;
  for (const auto& note : finding.notes) lines.push_back(printable(note));
  for (auto& line : related_places(finding)) lines.push_back(std::move(line));
  if (Lines frames = callers(finding); !frames.empty()) lines.push_back("called from " + first_few(std::move(frames)));
  if (finding.count > 1) lines.push_back(fmt::format("happened {} times", finding.count));
  if (!finding.ranks.empty()) lines.push_back("on " + rank_list(finding.ranks));
  if (!finding.commands.empty() && finding.commands != std::set{report.command}) {
    Lines commands;
    for (const auto& command : finding.commands) commands.push_back(fmt::format("`{}`", command_text(command)));
    lines.push_back("in " + first_few(std::move(commands)));
  }
  return lines;
}

std::string plain_description(const ReportedFinding& finding, const Report& report) {
  Lines lines = evidence_lines(finding, report);
  lines.insert(lines.begin(), printable(finding.message));
  if (!finding.fix.empty()) lines.push_back("fix: " + printable(finding.fix));
  return joined(lines, "\n");
}

Lines shortfall_lines(const Report& report) {
  Lines lines;
  if (report.program.timed_out) {
    const Lines& running = report.program.running_kernels;
    lines.push_back("the program reached --timeout " +
                    (running.empty() ? "with no kernel running" : "in " + kernel_names(running)));
  }
  for (const auto& gap : report.coverage.gaps) lines.push_back(printable(gap));
  std::map<std::pair<std::string, std::string>, Lines> by_reason;
  for (const auto& [name, kernel] : report.coverage.unchecked)
    by_reason[{kernel.reason, kernel.remedy}].push_back(name);
  for (const auto& [why, names] : by_reason) {
    lines.push_back(fmt::format("{} ran without checks: {}{}{}", kernel_names(names), printable(why.first),
                                why.second.empty() ? "" : "; ", printable(why.second)));
  }
  return lines;
}

std::string summary_line(const Report& report) {
  Lines parts{finding_counts(report), device_text(report), kernel_counts(report.coverage)};
  if (const auto dropped = report.coverage.dropped_accesses) {
    parts.push_back(counted(dropped, "bad access", "bad accesses") + " dropped");
  }
  if (std::string end = program_end(report.program); !end.empty()) parts.push_back(std::move(end));
  if (!report.ranks.empty()) parts.push_back(rank_list(report.ranks));
  return joined(parts, " | ");
}

}  // namespace cuvet
