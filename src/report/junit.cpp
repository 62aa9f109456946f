#include <fmt/format.h>

#include "src/report/escape.h"
#include "src/report/formats.h"
#include "src/report/text.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

class Suite {
 public:
  enum class Result : std::uint8_t { Passed, Failed, Error, Skipped };

  explicit Suite(std::string name) : name_(std::move(name)) {}

  // All arguments are printable. `attributes` is markup.
  void add(const std::string& name, const std::string& attributes, Result result, const std::string& message,
           const std::string& details) {
    constexpr std::array kElements{"system-out", "failure", "error", "skipped"};
    const auto index = static_cast<std::size_t>(result);
    ++counts_.at(index);
    const std::string headline = result == Result::Passed ? "" : fmt::format(" message=\"{}\"", escape_markup(message));
    cases_ += fmt::format(
        "    <testcase classname=\"{0}\" name=\"{1}\"{2}>\n      <{3}{4}>{5}</{3}>\n    </testcase>\n",
        escape_markup(name_), escape_markup(name), attributes, kElements.at(index), headline, escape_markup(details));
  }

  std::string document() const {
    const auto [passed, failed, errors, skipped] = counts_;
    const std::string totals =
        fmt::format(R"(tests="{}" failures="{}" errors="{}")", passed + failed + errors + skipped, failed, errors);
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cuvet\" {0}>\n"
        "  <testsuite name=\"{1}\" {0} skipped=\"{2}\">\n{3}  </testsuite>\n</testsuites>\n",
        totals, escape_markup(name_), skipped, cases_);
  }

 private:
  std::string name_, cases_;
  std::array<std::size_t, 4> counts_{};
};

void add_finding(Suite& suite, const ReportedFinding& finding, const Report& report, JunitFailures failures) {
  using enum Suite::Result;
  const Location& place = finding.location;
  // GitLab drops cases with equal names.
  const std::string name =
      fmt::format("{} at {} [{}]", printable(finding.rule), short_place(place), printable(finding.fingerprint));
  std::string attributes;
  if (!place.file.empty()) attributes += fmt::format(" file=\"{}\"", escape_markup(printable(place.file)));
  if (place.line != 0) attributes += fmt::format(" line=\"{}\"", place.line);
  const std::string details = render_finding(finding, report);
  if (finding.suppressed) {
    suite.add(name, attributes, Skipped, "suppressed by " + printable(finding.suppressed->by), details);
  } else if (finding.in_baseline) {
    suite.add(name, attributes, Skipped, "in the baseline", details);
  } else {
    const bool fails = failures.from && finding.severity >= *failures.from;
    suite.add(name, attributes, fails ? Failed : Passed, printable(finding.message), details);
  }
}

}  // namespace

std::string render_junit(const Report& report, JunitFailures failures) {
  std::string name = "cuvet " + command_text(report.command);
  if (report.ranks.size() == 1) name += fmt::format(" (rank {})", *report.ranks.begin());
  Suite suite(name);
  for (const auto& finding : report.findings) add_finding(suite, finding, report, failures);
  const bool fell_short =
      report.coverage.failed || report.program.timed_out || (failures.shortfalls && !report.coverage.is_complete());
  suite.add("the whole run was checked", "", fell_short ? Suite::Result::Error : Suite::Result::Passed,
            summary_line(report), render_closing(report));
  return suite.document();
}

}  // namespace cuvet
