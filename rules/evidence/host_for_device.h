#pragma once

#include <optional>
#include <span>

#include "rules/evidence/bad_access.h"

namespace cuvet::rules {

// A pointer that should hold a device address and holds the host's is uploaded to, given to a kernel, fetched from and
// freed. That is one mistake, and belongs to the rule that met it first.
class HostForDevice {
 public:
  explicit HostForDevice(Run& run) : run_(run) {}

  // The earlier finding about the same address, if any, which gains this use as a related place.
  Finding* continued(const Call& call);
  Finding* continued(const BadAccess& access);

  // Whether the call fails on an address that an unfinished kernel was given, or that one has been seen to follow.
  bool awaits_kernel(const Call& call, std::span<const Violation> unexplained);

  void remember(const Call& call);
  void remember(const BadAccess& access, Finding& finding);

 private:
  void remember(const Pointer& pointer, const Place& place, Finding& finding);
  Finding* continued(const std::optional<Pointer>& pointer, StackId stack, const std::string& user);

  struct FirstUse {
    Finding* finding = nullptr;
    StackId stack = 0;
  };

  Run& run_;
  std::map<std::pair<Address, StackId>, FirstUse> first_uses_;  // by the address, and where it was allocated
};

}  // namespace cuvet::rules
