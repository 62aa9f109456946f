#pragma once

#include <string>
#include <vector>

#include "rules/model/run.h"

namespace cuvet::rules {

// An access that a kernel should not have made, however that became known.
struct BadAccess : Violation {
  enum class Source : std::uint8_t {
    Check,       // a check inside the kernel failed
    Prediction,  // the kernel's code and arguments leave no doubt
    Fault,       // the kernel's code allows it, and a kernel faulted
    Arguments,   // the code is not known, an argument would explain it, and a kernel faulted
  };

  Source source = Source::Check;
  LaunchRecord* launch = nullptr;  // null if it is no longer on record
  Location location;               // in the kernel

  bool garbage_index = false;  // it is out of bounds by an index from data, and the launch read unwritten integers

  // From the start of the buffer or variable that the access was meant for.
  std::int64_t offset() const { return static_cast<std::int64_t>(address.address - origin.base); }
  bool from_argument() const { return launch != nullptr && argument_offset >= 0; }
  // Through a pointer that points at no memory of the device's.
  bool is_stray() const { return kind == Kind::NotDeviceMemory; }
};

BadAccess observed_access(Run& run, const Violation& violation);

// Whether it is out of bounds, and the launch's shape and arguments alone do not account for that.
bool has_index_from_data(Run& run, const BadAccess& access);

// A dropped load yields 0, and a pointer loaded that way makes a second, stray access. An index that
// nothing wrote leads out of bounds.
bool follows_from(const BadAccess& access, const BadAccess& earlier);
// Puts the accesses of a batch in an order in which each comes after those that it may follow from.
void put_causes_first(Run& run, std::vector<BadAccess>& accesses);

// The note on who made the access, or how it is known.
std::string witness_of(const BadAccess& access);
// "`d_x`", "argument 2", "a pointer loaded through argument 1"
std::string origin_phrase(Run& run, const BadAccess& access);

// What a launch does through one pointer. An end is just past the last byte, counted from that pointer.
struct ArgumentUse {
  bool known = false;  // the kernel's code is known
  bool reads = false, writes = false;
  std::uint32_t element_width = 0;
  std::uint64_t read_end = 0, write_end = 0;         // certain, so they may fall short
  std::uint64_t write_begin = UINT64_MAX;            // of the certain writes
  bool reads_bounded = true, writes_bounded = true;  // every such access was worked out, so the ends are exact

  std::uint64_t end() const { return std::max(read_end, write_end); }
  bool bounded() const { return known && reads_bounded && writes_bounded; }
};
ArgumentUse use_of_argument(Run& run, const Launch& launch, std::uint64_t offset);
// Unknown unless the launch is given the allocation's first byte, or its kernel names the variable.
ArgumentUse use_of_allocation(Run& run, const Launch& launch, const Allocation& allocation);
ArgumentUse use_of_dynamic_shared(Run& run, const Launch& launch);

}  // namespace cuvet::rules
