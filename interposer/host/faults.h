#pragma once

namespace cuvet {

// From now on SIGSEGV and SIGBUS are recorded, and then go where the program has asked, before or after this call.
void watch_for_faults();

}  // namespace cuvet
