#pragma once

#include <string>
#include <vector>

#include "interposer/events.h"

namespace cuvet::test {

// The events of a program of one process, without any rule.
std::vector<Event> record_events(const std::vector<std::string>& command, DeviceKind device);

// A line for each finished call, fault and gap, free of addresses. A pointer reads "KIND+OFFSET/SIZE".
std::vector<std::string> transcript(const std::vector<Event>& events);

}  // namespace cuvet::test
