#include <fmt/format.h>

#include "src/report/escape.h"
#include "src/report/formats.h"
#include "src/report/text.h"
#include "src/report/wording.h"

namespace cuvet {
namespace {

constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kScript =
#include "drawings.js.inc"
#include "page.js.inc"
    ;

}  // namespace

// The page carries the JSON report and draws it. The text report shows where a viewer blocks scripts.
std::string render_html(const Report& report) {
  std::string shortfalls;
  for (const auto& line : shortfall_lines(report)) shortfalls += fmt::format("<li>{}</li>", escape_markup(line));
  return fmt::format(fmt::runtime(kPage), fmt::arg("style", kStyle), fmt::arg("script", kScript),
                     fmt::arg("command", escape_markup(command_text(report.command))),
                     fmt::arg("summary", escape_markup(summary_line(report))), fmt::arg("shortfalls", shortfalls),
                     fmt::arg("text", escape_markup(render_text(report))),
                     fmt::arg("json", replace_all(render_json(report), "<", "\\u003c")));
}

}  // namespace cuvet
