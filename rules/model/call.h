#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interposer/events.h"
#include "rules/finding.h"

namespace cuvet::rules {

// The codes that rules tell apart. The runtime and the driver agree on these.
enum ErrorCode : std::int32_t {
  kSuccess = 0,
  kOutOfMemory = 2,
  kUnloading = 4,
  kInvalidSymbol = 13,
  kInvalidDeviceFunction = 98,
  kNoKernelImage = 209,
  kUnsupportedPtxVersion = 222,
  kNotReady = 600,
  kIllegalAddress = 700,
  kOutOfResources = 701,
  kLaunchTimeout = 702,
  kPeerAccessAlreadyEnabled = 704,
  kAssertFailed = 710,
  kStackError = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidAddressSpace = 717,
  kLaunchFailure = 719,
  kCooperativeLaunchTooLarge = 720,
  kFirstCaptureError = 900,
  kCaptureInvalidated = 901,
  kLastCaptureError = 908,
};

constexpr bool is_memory_fault(std::int32_t code) {
  return code == kIllegalAddress || code == kStackError || (code >= kMisalignedAddress && code < kLaunchFailure);
}

constexpr bool is_wrong_architecture(std::int32_t code) {
  return code == kNoKernelImage || code == kUnsupportedPtxVersion || code == kInvalidDeviceFunction;
}

// Where and when a call was made. It is cheap to keep, and becomes a source line only in a finding.
struct Place {
  CallId call = 0;
  StackId stack = 0;
  std::uint64_t time_ns = 0;
  std::string_view api;

  explicit operator bool() const { return call != 0; }
};

// The allocation, heap block or variable around a pointer.
struct Room {
  Address begin = 0, end = 0;  // both 0 when nothing is known
  bool exact = false;          // false if it is only the stack frame that holds the variable

  explicit operator bool() const { return end != 0; }
  std::uint64_t size() const { return end - begin; }
};

// One side of a copy, or what a memset fills.
struct Side {
  enum class Claim : std::uint8_t { Any, Host, Device };

  Region region;
  Extent extent;
  Room room;
  Pointer first_word;        // what the first eight bytes hold, if they are the host's and look like a pointer
  Claim claim = Claim::Any;  // where the call says that it lives
  bool written = false;

  const Pointer& pointer() const { return region.pointer; }
  std::uint64_t span() const { return region.span(extent); }
  std::uint64_t bytes_left() const { return room.end > pointer().address ? room.end - pointer().address : 0; }
  bool at_start() const { return room && pointer().address == room.begin; }
  bool overruns() const { return room && span() > bytes_left(); }
  bool rows_overlap() const { return extent.rows > 1 && extent.width > region.pitch; }
  std::string_view role() const { return written ? "destination" : "source"; }
};

// A call with its outcome.
struct Call {
  enum class Outcome : std::uint8_t { Open, Returned, Crashed };

  Place place;
  std::uint32_t thread = 0;
  StreamId stream = kLegacyStream;
  bool asynchronous = false, captured = false;
  bool by_library = false;
  Operation operation;
  std::array<Side, 2> side_storage;
  std::size_t side_count = 0;

  Outcome outcome = Outcome::Open;
  std::int32_t result = kSuccess;
  std::string error;
  Pointer allocated;
  std::vector<Word> downloaded_words;
  Finding* cause = nullptr;  // of its failure, or the mistake in it

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
  // The destination comes first. CUDA arrays have no side.
  std::span<const Side> sides() const { return {side_storage.data(), side_count}; }
  const Side* opposite(const Side& side) const {
    return side_count == 2 ? &side_storage[side.written ? 1 : 0] : nullptr;
  }

  // read, write and the like, which fail with EFAULT where other code faults.
  bool is_system_call() const { return !place.api.starts_with("cu"); }
  bool succeeded() const { return outcome == Outcome::Returned && result == kSuccess; }
  // It failed by a fault of its own, and not because a kernel had broken the context.
  bool rejected() const {
    return outcome == Outcome::Crashed || (result != kSuccess && result != kUnloading && !is_sticky(result));
  }
};

}  // namespace cuvet::rules
