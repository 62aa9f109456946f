#include "tests/fuzz/event_stream.h"

#include "src/report/builder.h"
#include "src/report/formats.h"
#include "src/report/text.h"
#include "src/run/checked_process.h"
#include "src/run/descriptor.h"
#include "tests/support/recording.h"

namespace cuvet::test {
namespace {

RunRequest request_with_every_rule(const std::vector<std::string>& command) {
  RunRequest request{.command = command, .device = DeviceKind::Cpu};
  for (const RuleInfo& rule : all_rules()) request.rules.emplace(rule.name);
  return request;
}

void feed(const Records& records, int ring, CheckedProcess& process) {
  RingWriter writer(ring, [] { return false; });
  Event event;
  for (const Bytes& record : records) {
    if (!wire::decode(record, event)) {
      const RingMemory memory(ring);
      std::copy_n(record.begin(), std::min(record.size(), RingWriter::kLargestRecord),
                  memory.data(memory.control().consumed));
      return;
    }
    writer.publish(event);
    process.read_some();
  }
}

void render(const Report& report) {
  render_text(report);
  render_sarif(report);
  render_code_quality(report);
  render_junit(report, {.from = Severity::Error});
  render_github_annotations(report);
  render_github_summary(report);
  render_html(report);  // and so the JSON, which it holds
}

}  // namespace

Records record_run(const std::vector<std::string>& command) {
  Records records;
  for (const Event& event : record_events(request_with_every_rule(command))) records.push_back(wire::encode(event));
  return records;
}

Report replay(const Records& records) {
  const RunRequest request = request_with_every_rule({"program"});
  const Descriptor ring(RingMemory::create_file());
  ObjectCache objects;
  RunResult result{.exit_code = 0};
  CheckedProcess process(0, ring.get(), 0, request, objects, result);
  feed(records, ring.get(), process);
  process.finish(true);
  Report report = ReportBuilder(request.command, ".", std::nullopt).finish(result);
  render(report);
  return report;
}

}  // namespace cuvet::test
