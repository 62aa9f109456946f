#pragma once

#include <unordered_map>
#include <vector>

#include "interposer/checks/device.h"
#include "interposer/checks/ranges.h"

namespace cuvet::checks {

// The device's copy of Ranges, laid out as ptx/rewrite/protocol.h says. Not thread-safe.
class BoundsTable {
 public:
  BoundsTable(Device& device, Ranges& ranges) : device_(device), ranges_(ranges) {}

  // Makes the directory on first use; 0 if the device has no memory for it.
  Address directory();
  // Writes what has changed. Kernels may be running: an entry that they use keeps its meaning throughout.
  void update();

 private:
  using Bounds = ptx::protocol::Bounds;

  Bounds update_page(Address page, Span changed);
  void write_leaf(Address leaf, Span changed);
  Address new_leaf();

  Device& device_;
  Ranges& ranges_;
  Address directory_ = 0;
  std::unordered_map<Address, Address> leaves_;  // by page
  std::vector<Address> spare_leaves_;
  std::uint64_t leaf_bytes_ = 0;
};

}  // namespace cuvet::checks
