#pragma once

#include <vector>

#include "src/run/run.h"

namespace cuvet::test {

// The events of a program of one process. The request's rules only choose what the interposer watches.
std::vector<Event> record_events(const RunRequest& request);

}  // namespace cuvet::test
