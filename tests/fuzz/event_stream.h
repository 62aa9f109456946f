// A process's events as a fuzzer's input: a list of records, each the bytes of one event.
#pragma once

#include <string>
#include <vector>

#include "src/report/report.h"

namespace cuvet::test {

using Records = std::vector<Bytes>;

// Runs the program on the CPU device, with every rule on.
Records record_run(const std::vector<std::string>& command);

// Takes the records through a ring, the rules and the report builder, and renders the report in every format. A record
// that is no event is written over the ring as it is.
Report replay(const Records& records);

}  // namespace cuvet::test
