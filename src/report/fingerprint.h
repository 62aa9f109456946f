#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "src/report/report.h"

namespace cuvet {

// The message without its numbers and addresses, which differ between runs and ranks.
std::string message_shape(std::string_view message);

// Leaves out the line's number, its spacing and comment, and the file's folder, so that it outlives edits elsewhere,
// reformatting and another checkout.
std::string fingerprint_of(const Finding& finding, const Excerpts& excerpts);

// Tells equal fingerprints apart as HASH, HASH:2 and so on, in order of file and line.
void number_fingerprints(std::vector<ReportedFinding>& findings);
std::string unnumbered(const std::string& fingerprint);

}  // namespace cuvet
