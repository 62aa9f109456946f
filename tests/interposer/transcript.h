#pragma once

#include <string>
#include <vector>

#include "interposer/events.h"

namespace cuvet::test {

// A line for each finished call, fault and gap, free of addresses. A pointer reads "KIND+OFFSET/SIZE".
std::vector<std::string> transcript(const std::vector<Event>& events);

}  // namespace cuvet::test
