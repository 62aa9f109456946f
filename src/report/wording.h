#pragma once

// The sentences that several outputs share. All that they return is printable.

#include <string>
#include <vector>

#include "src/report/report.h"

namespace cuvet {

// "grid.cu:27", or else what is known of the place; empty if nothing is.
std::string short_place(const Location& place);
// "grid.cu:27 in clone"
std::string full_place(const Location& place);
// As a shell would take it.
std::string command_text(const Command& command);

// What stands between a finding's source line and its fix: evidence, related places, callers, count, ranks, commands.
std::vector<std::string> evidence_lines(const ReportedFinding& finding, const Report& report);
// The message, the evidence and the fix, a line each, for outputs that show the source themselves.
std::string plain_description(const ReportedFinding& finding, const Report& report);
// Why the run is no clean pass, findings aside: a timeout, gaps and unchecked kernels.
std::vector<std::string> shortfall_lines(const Report& report);
// "1 error | NVIDIA H100 | 1 of 1 kernels checked"
std::string summary_line(const Report& report);

}  // namespace cuvet
