#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "interposer/calls/recorder.h"
#include "interposer/checks/device.h"
#include "interposer/checks/ranges.h"
#include "ptx/rewrite/protocol.h"
#include "ptx/rewrite/rewrite.h"

namespace cuvet::checks {

// The host's side of the kernel checks on one device or context. Thread-safe.
//
// A kernel that doubts an access asks a thread of this class, and waits for its verdict. So a violation is published
// before the kernel goes on, and survives a hang or a kill.
class DeviceChecks {
 public:
  DeviceChecks(Recorder& recorder, Device& device, DeviceTraits traits);
  // For a device that is reset, once no kernel runs. It calls nothing of `device`, whose memory goes with the reset.
  ~DeviceChecks();

  // ---- cudaMalloc and its pitched forms

  // A block with a red zone after it; 0 if there is no memory even without red zone and quarantine.
  Address allocate(std::uint64_t bytes, bool wants_pattern = true);
  // Call it once the device is idle. False unless `address` is a live result of allocate().
  bool free(Address address);
  // Empties the quarantine, for an allocation of another kind that failed. False if that freed nothing.
  bool make_room();
  // The memory that make_room() would give back.
  std::uint64_t reclaimable_bytes() const;

  // What the program knows of the block of allocate() that holds `address`, red zone included.
  struct Block {
    Address base = 0;  // 0 if there is no such block
    std::uint64_t size = 0;
    bool live = false;
    bool written = false;  // all over, by copies and memsets
  };
  Block block_at(Address address) const;

  // ---- Other memory that kernels may use: managed, pinned, registered, mapped and stream-ordered

  // A `piece` may be one object with its neighbours, as mapped and registered memory may.
  void add(Address address, std::uint64_t bytes, bool piece = false, bool filled = false);
  // Does nothing for an address that add() did not get.
  void remove(Address address);
  // For a stream-ordered free: kernels may use the memory until forget(), even if add() gets its address again.
  // Call forget() once the stream has reached the free; never for memory that a graph owns.
  std::uint64_t retire(Address address);
  // Unless it `stays_reserved`, as a pool's memory does, anything may come to live at the address.
  void forget(std::uint64_t retired, bool stays_reserved = true);
  // The word to fill a new stream-ordered allocation with, in its stream's order, if it is to be filled.
  std::optional<std::uint32_t> fill_word(std::uint64_t bytes) const;

  // ---- Kernels

  // Once, before any kernel of the loaded module runs. `address_of` gives the device address of one of its variables,
  // or 0. It keeps no reference to either argument. False if the module must run without checks.
  bool bind(std::span<const ptx::Checks> units, const std::function<Address(const std::string&)>& address_of);
  // Gives findings their kernel. Once for each kernel of a bound module, before it first runs.
  void name_kernel(const std::string& name, KernelId kernel);
  // Before each launch, and with 0 before each graph launch. Cheap unless memory was allocated or freed since the last.
  void prepare_launch(KernelId kernel);
  // Grows whenever memory is allocated or freed, which is when limits may change.
  std::uint64_t memory_version() const;
  // Gives a kernel that takes limits one Bounds for each. False if one of them counts on memory having been written,
  // and that is not known.
  bool work_out_limits(std::span<const ptx::Limit> limits, const Bytes& arguments, ptx::protocol::Bounds* bounds) const;
  // After a copy from `from`, or a memset if that is 0.
  void note_written(Address to, std::uint64_t bytes, Address from);
  // The part of an allocation that may hold the fill pattern, for a caller that turns it into zeros. Empty from the
  // second time.
  Span take_for_clearing(Address base);
  // The offsets of the arguments that point to memory which copies and memsets have written all over.
  std::vector<std::uint32_t> written_arguments(const Bytes& arguments) const;
  // For a launch with no checks inside: the next drain() looks at the red zones of the blocks in its arguments.
  void watch_red_zones(KernelId kernel, std::span<const Word> arguments);
  // Before a call that waited returns, and at exit: publishes the counts of repeated violations. It costs one load in
  // a run that had none.
  void drain();
  // After a copy to the host has read the device's memory, and before it returns. May publish BufferWritten.
  void copied_to_host(Address from, std::uint64_t bytes);
  // Once such a copy has arrived: gives the program zeros where nothing was written.
  void clear_gaps(const Copy& copy) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuvet::checks
