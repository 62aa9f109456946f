#pragma once

#include <poll.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "interposer/events.h"
#include "src/run/descriptor.h"

namespace cuvet {

// Where the processes of a run hand in their event rings.
class Reception {
 public:
  struct Arrival {
    pid_t pid = 0;
    Descriptor ring;  // none if the process could not make one
  };

  // Fills in the policy's socket and secret. Throws RunError.
  explicit Reception(Policy& policy);

  // Readable when arrivals() has something to do.
  std::vector<pollfd> descriptors() const;
  std::vector<Arrival> arrivals();
  // A process of the run has said that it cannot get here.
  bool missed_someone() const;

 private:
  std::uint64_t secret_ = 0;
  Descriptor listener_;
  std::vector<Descriptor> callers_;  // connected, and yet to speak
};

}  // namespace cuvet
