#pragma once

#include <optional>

#include "interposer/calls/recorder.h"
#include "interposer/checks/device.h"
#include "interposer/checks/ranges.h"
#include "ptx/rewrite/rewrite.h"

namespace cuvet::checks {

struct Verdict {
  std::optional<Violation::Kind> violation;
  Span allowed;  // valid memory around the address; empty if the access is to be dropped
};

// Decides on an access that a kernel could not decide on from its table.
class Judge {
 public:
  Judge(Recorder& recorder, DeviceTraits traits, Ranges& ranges)
      : recorder_(recorder), traits_(traits), ranges_(ranges) {}

  Verdict decide(const ptx::protocol::Question& question, const ptx::Site& site);
  // Everything but the kernel and the site's number.
  Violation describe(const ptx::protocol::Question& question, const ptx::Site& site, const Verdict& verdict);

 private:
  std::optional<Range> current_range(Address address);
  Verdict decide_address(const ptx::protocol::Question& question, const ptx::Site& site);
  Verdict decide_unlisted(const ptx::protocol::Question& question, const ptx::Site& site);
  Span admit(Address address, Span valid);
  Pointer origin_of(const ptx::protocol::Question& question);

  Recorder& recorder_;
  const DeviceTraits traits_;
  Ranges& ranges_;
};

}  // namespace cuvet::checks
