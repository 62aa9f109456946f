#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "rules/model/call.h"
#include "rules/model/launches.h"

namespace cuvet::rules {

// A pointer that travelled inside a copy.
struct Crossing {
  Pointer value;
  Pointer host;              // the copy's host side
  std::uint64_t offset = 0;  // of the pointer in the copy
  std::uint64_t copy_bytes = 0;
  Place copy;
};

// A copy or memset, as one allocation saw it.
struct Transfer {
  Place place;
  std::uint64_t bytes = 0;
  Pointer peer;  // the other side of a copy
  Room peer_room;
};

// A copy or memset into any part of an allocation.
struct Fill {
  AllocationId allocation = 0;
  std::uint64_t offset = 0, bytes = 0;
  std::uint64_t source_bytes = 0;  // what is left of a copy's source, if that is known
  Place place;
};

// What copies and memsets did to an allocation.
struct Traffic {
  // Sorted and disjoint. To stay short it may cover more than was written, and never less.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> written;
  std::map<std::uint64_t, Crossing> pointers;  // by offset in the allocation
  Transfer last_fill, last_read;               // the latest that started at its first byte
  std::uint64_t chunk_bytes = 0;               // of the latest that started further in, here or in the other buffer
  std::uint64_t uploads = 0;                   // copies into it, as opposed to memsets
};

// The first copy or kernel that ran past a buffer's end, where no mistake in a size explains it.
struct Overrun {
  Finding* finding = nullptr;
  std::uint64_t begin = 0, end = 0;  // what it asked of the buffer
  KernelId kernel = 0;               // 0 for a copy
  std::array<bool, 2> copied{};      // a copy out of it, and one into it, are part of the finding
};

struct Allocation {
  AllocationId id = 0;
  Address base = 0;
  std::uint64_t size = 0;
  std::uint64_t row_bytes = 0, rows = 1;  // as asked for
  Address out = 0;                        // where the program had the address stored
  MemoryKind kind = MemoryKind::Device;
  Family family = Family::Malloc;
  bool captured = false, by_library = false;
  bool escaped = false;        // its address was copied to the device, so any kernel may write it
  bool freed_wrongly = false;  // the program tried to free it
  bool freed_by_reset = false;
  Place made, freed;

  CallId first_launch = 0;  // that had it as an argument
  const LaunchSite* last_site = nullptr;
  Place last_use;  // by a launch, copy or memset
  StreamId last_stream = kLegacyStream;
  std::uint64_t filled = 0;  // at least this many bytes have been written, by whatever means

  Finding* undersized = nullptr;   // explains any overrun
  Finding* spoiled = nullptr;      // explains any byte that was left unwritten
  Finding* freed_early = nullptr;  // explains a second free
  Overrun overrun;
  std::unique_ptr<Traffic> traffic;

  Pointer start() const { return {base, base, size, id, made.stack, kind}; }
  // Whether a copy or memset wrote any of these bytes.
  bool copied_into(std::uint64_t begin, std::uint64_t end) const;
  // Whether nothing that has an event can have written it, leaving aside the launch `but`.
  bool untouched_by_kernels(CallId but = 0) const { return !escaped && (first_launch == 0 || first_launch == but); }
  // The mistake, if any, that had left it unwritten by the time of `use`.
  Finding* spoiled_for(const LaunchRecord* use) const {
    return spoiled != nullptr && (use == nullptr || spoiled->time_ns <= use->place.time_ns) ? spoiled : nullptr;
  }
  // The latest launch that had it as an argument, if that is still on record.
  const LaunchRecord* last_launch() const;
};

// The live CUDA allocations, and those freed most recently.
class Allocations {
 public:
  void apply(const Call& call);
  void add(const SymbolSeen& symbol);
  void note_launch(const Call& call, const Launch& launch, const LaunchSite& site);

  // After a reset the host may be given the same addresses. Where a rejected call needs device memory there, this
  // makes its pointer that of the destroyed allocation.
  void recall_destroyed(Call& call);

  Allocation* find(AllocationId id);
  Allocation* find(const Pointer& pointer) { return find(pointer.allocation); }
  // The live allocation whose address was stored at `out`.
  Allocation* stored_at(Address out);
  // The live allocation that starts closest below an address. It looks at all, so keep it off the hot path.
  Allocation* below(Address address);
  // In the order that they were made.
  std::vector<Allocation*> live();

  Allocation* symbol_named(const std::string& name);
  std::string_view symbol_name(AllocationId id) const;
  const std::map<AllocationId, std::string>& symbols() const { return symbols_; }
  // The latest pointers that copies brought to the host, oldest first.
  const std::deque<Crossing>& downloaded() const { return downloaded_; }

  // The latest, in no order.
  std::span<const Fill> recent_fills() const { return fills_; }

 private:
  void allocate(const Call& call, const Allocate& request);
  void release(Allocation& allocation, const Place& place);
  void transfer(const Call& call, const Side& side, Allocation& allocation);
  void carry_pointers(const Call& call, const Copy& copy);

  std::unordered_map<AllocationId, Allocation> all_;
  std::unordered_map<Address, AllocationId> by_out_;
  std::deque<AllocationId> freed_;
  std::map<Address, AllocationId> destroyed_;  // by the last reset
  std::map<AllocationId, std::string> symbols_;
  std::deque<Crossing> downloaded_;
  std::array<Fill, 256> fills_;
  std::size_t next_fill_ = 0;
};

}  // namespace cuvet::rules
