// The formats that code hosts import: SARIF 2.1.0 for GitHub, and Code Quality for GitLab.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <nlohmann/json.hpp>

#include "rules/checker.h"
#include "src/report/escape.h"
#include "src/report/formats.h"
#include "src/report/names.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

using Json = nlohmann::ordered_json;

// GitHub refuses a file past these.
constexpr std::size_t kMaxResults = 25000, kMaxPlaces = 1000;

std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json text(const std::string& words) { return {{"text", words}}; }

// In a SARIF message, [text](target) makes a link and braces make placeholders.
Json message(const std::string& words) {
  std::string escaped = replace_all(words, "](", "\\](");
  return text(replace_all(replace_all(escaped, "{", "{{"), "}", "}}"));
}

std::string uri_path(const std::string& path) {
  return percent_encode(path, [](unsigned char c) { return std::isalnum(c) == 0 && !(c && std::strchr("/-._~", c)); });
}

// Both hosts drop a finding that has no file, so the program stands in for unknown source.
std::string path_of(const Location& place, const Report& report) {
  if (!place.file.empty()) return place.file;
  if (!place.object.empty()) return place.object;
  const bool has_program = !report.command.empty() && !report.command.front().empty();
  return has_program ? std::filesystem::path(report.command.front()).lexically_normal().string() : "unknown";
}

Json sarif_location(const Location& place, const Report& report) {
  const std::string path = path_of(place, report);
  Json artifact{{"uri", uri_path(path)}, {"uriBaseId", "%SRCROOT%"}};
  if (path.starts_with('/')) artifact = {{"uri", "file://" + uri_path(path)}};
  Json region{{"startLine", std::max(place.line, 1U)}};
  if (const std::string* line = find_line(report.excerpts, place.file, place.line)) region["snippet"] = text(*line);
  Json location{{"physicalLocation", {{"artifactLocation", std::move(artifact)}, {"region", std::move(region)}}}};
  if (!place.function.empty()) {
    location["logicalLocations"].push_back({{"fullyQualifiedName", place.function}, {"kind", "function"}});
  }
  return location;
}

void add_places(Json& result, const Finding& finding, const Report& report) {
  for (std::size_t i = 0; i < std::min(finding.related.size(), kMaxPlaces); ++i) {
    if (finding.related[i].location.file.empty()) continue;
    Json location = sarif_location(finding.related[i].location, report);
    location["id"] = i + 1;
    location["message"] = message(printable(finding.related[i].label));
    result["relatedLocations"].push_back(std::move(location));
  }
  Json steps = Json::array();
  for (std::size_t i = std::min(finding.stack.size(), kMaxPlaces); i-- > 0;) {
    const Location& frame = finding.stack[i];
    if (frame.file.empty() || frame.owner != Owner::User) continue;
    Json location = sarif_location(frame, report);
    location["message"] = message(full_place(frame));
    steps.push_back({{"location", std::move(location)}});
  }
  if (steps.empty()) return;
  result["codeFlows"][0]["threadFlows"][0]["locations"] = std::move(steps);
}

Json sarif_result(const ReportedFinding& finding, const Report& report) {
  Json result{{"ruleId", finding.rule},
              {"level", name_of(finding.severity)},
              {"message", message(plain_description(finding, report))},
              {"locations", Json::array({sarif_location(finding.location, report)})},
              {"partialFingerprints", {{"primaryLocationLineHash", finding.fingerprint}}},
              {"occurrenceCount", std::max<std::uint64_t>(finding.count, 1)}};
  if (finding.in_baseline) result["baselineState"] = "unchanged";
  add_places(result, finding, report);
  return result;
}

Json sarif_rule(const RuleInfo& rule) {
  const std::string summary(rule.summary);
  return {{"id", rule.name},
          {"shortDescription", text(summary)},
          {"fullDescription", text(summary)},
          {"help", {{"text", rule.page}, {"markdown", rule.page}}},
          {"defaultConfiguration", {{"level", name_of(rule.severity)}, {"enabled", rule.on_by_default}}},
          {"properties", {{"tags", Json::array({"correctness", "cuda"})}, {"precision", "very-high"}}}};
}

Json sarif_invocation(const Report& report, std::size_t left_out) {
  std::vector<std::string> lines = shortfall_lines(report);
  if (left_out > 0) lines.push_back(fmt::format("{} more findings are left out of this file", left_out));
  Json notifications = Json::array();
  for (const auto& line : lines) notifications.push_back({{"level", "warning"}, {"message", message(line)}});
  return {{"commandLine", command_text(report.command)},
          {"executionSuccessful", !report.coverage.failed},
          {"toolExecutionNotifications", std::move(notifications)}};
}

}  // namespace

// Findings in the baseline stay in both formats, or the host would show them as fixed.
std::string render_sarif(const Report& report) {
  Json rules = Json::array(), results = Json::array();
  for (const auto& rule : all_rules()) rules.push_back(sarif_rule(rule));
  std::size_t wanted = 0;
  for (const auto& finding : report.findings) {
    if (!finding.suppressed && ++wanted <= kMaxResults) results.push_back(sarif_result(finding, report));
  }
  Json run;
  run["tool"]["driver"] = {{"name", "cuvet"}, {"semanticVersion", CUVET_VERSION}, {"rules", std::move(rules)}};
  run["invocations"].push_back(sarif_invocation(report, wanted - results.size()));
  if (report.root.starts_with('/')) {
    run["originalUriBaseIds"]["%SRCROOT%"]["uri"] = "file://" + uri_path(std::filesystem::path(report.root) / "");
  }
  run["results"] = std::move(results);
  return dump({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
               {"version", "2.1.0"},
               {"runs", Json::array({std::move(run)})}});
}

std::string render_code_quality(const Report& report) {
  Json issues = Json::array();
  for (const auto& finding : report.findings) {
    if (finding.suppressed) continue;
    Json location{{"path", path_of(finding.location, report)}};
    location["lines"]["begin"] = std::max(finding.location.line, 1U);
    issues.push_back(
        {{"description", printable(finding.message + (finding.fix.empty() ? "" : ". Fix: " + finding.fix))},
         {"check_name", finding.rule},
         {"fingerprint", finding.fingerprint},
         {"severity", finding.severity == Severity::Error ? "critical" : "minor"},
         {"location", std::move(location)}});
  }
  return dump(issues);
}

}  // namespace cuvet
