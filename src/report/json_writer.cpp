#include <nlohmann/json.hpp>

#include "src/report/formats.h"
#include "src/report/names.h"

namespace cuvet {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(std::uint64_t number) { return number == 0 ? Json() : Json(number); }

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json write(const Location& place) {
  return {{"file", or_null(place.file)},
          {"line", or_null(place.line)},
          {"function", or_null(place.function)},
          {"object", or_null(place.object)},
          {"owner", name_of(place.owner)}};
}

Json write(const RelatedPlace& related) { return {{"label", related.label}, {"location", write(related.location)}}; }

Json write(const BufferPicture::Range& range) {
  return {{"kind", name_of(range.kind)}, {"begin", range.begin}, {"end", range.end}};
}

Json write(const TimelineEntry& entry) {
  return {{"kind", name_of(entry.kind)}, {"name", entry.name},     {"process", entry.process}, {"stream", entry.stream},
          {"start_ns", entry.start_ns},  {"end_ns", entry.end_ns}, {"bytes", entry.bytes}};
}

template <typename Item>
Json write(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(write(item));
  return array;
}

Json write(const ReportedFinding& finding) {
  Json json{{"rule", finding.rule},
            {"severity", name_of(finding.severity)},
            {"message", finding.message},
            {"notes", finding.notes},
            {"fix", finding.fix},
            {"count", finding.count},
            {"location", write(finding.location)},
            {"related", write(finding.related)},
            {"stack", write(finding.stack)},
            {"fingerprint", finding.fingerprint},
            {"in_baseline", finding.in_baseline},
            {"commands", finding.commands},
            {"ranks", finding.ranks},
            {"time_ns", or_null(finding.time_ns)}};
  if (const auto& buffer = finding.buffer) {
    json["buffer"] = {
        {"name", buffer->name}, {"element_size", buffer->element_size}, {"ranges", write(buffer->ranges)}};
  }
  if (const auto& crossing = finding.crossing) {
    json["crossing"] = {
        {"followed_on_host", crossing->followed_on_host}, {"pointer", crossing->pointer}, {"target", crossing->target}};
  }
  if (const auto& excuse = finding.suppressed) json["suppression"] = {{"by", excuse->by}, {"reason", excuse->reason}};
  return json;
}

Json write(const Coverage& coverage) {
  Json unchecked = Json::array();
  for (const auto& [name, kernel] : coverage.unchecked) {
    unchecked.push_back({{"name", name}, {"reason", kernel.reason}, {"remedy", kernel.remedy}});
  }
  return {{"kernels_checked", coverage.kernels_checked},
          {"kernels_unchecked", std::move(unchecked)},
          {"gaps", coverage.gaps},
          {"failed", coverage.failed},
          {"cuda_calls", or_null(coverage.cuda_calls)},
          {"dropped_accesses", coverage.dropped_accesses},
          {"kernel_names",
           {{"checked", coverage.checked}, {"library", coverage.library}, {"filtered", coverage.filtered}}}};
}

Json write(const ProgramEnd& program) {
  return {{"exit_code", or_null(program.exit_code)},
          {"signal", or_null(program.signal)},
          {"timed_out", program.timed_out},
          {"stopped", program.stopped},
          {"running_kernels", program.running_kernels}};
}

Json write(const Excerpts& excerpts) {
  Json files = Json::array();
  for (const auto& [file, lines] : excerpts) {
    Json numbered = Json::array();
    for (const auto& [line, text] : lines) numbered.push_back({{"line", line}, {"text", text}});
    files.push_back({{"file", file}, {"lines", std::move(numbered)}});
  }
  return files;
}

}  // namespace

std::string render_json(const Report& report) {
  Json findings = Json::array(), suppressed = Json::array();
  for (const auto& finding : report.findings) (finding.suppressed ? suppressed : findings).push_back(write(finding));
  const Json json{{"format", kReportFormat},
                  {"cuvet", CUVET_VERSION},
                  {"command", report.command},
                  {"root", report.root},
                  {"ranks", report.ranks},
                  {"device", name_of(report.device)},
                  {"device_name", or_null(report.device_name)},
                  {"device_was_chosen", report.device_was_chosen},
                  {"program", write(report.program)},
                  {"coverage", write(report.coverage)},
                  {"findings", std::move(findings)},
                  {"suppressed", std::move(suppressed)},
                  {"unused_suppressions", report.unused_suppressions},
                  {"excerpts", write(report.excerpts)},
                  {"timeline", {{"entries", write(report.timeline)}, {"omitted", report.timeline_omitted}}}};
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace cuvet
