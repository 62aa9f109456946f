#pragma once

// Whether bytes that were copied over a plain value make one: each flag in it is 0 or 1, and each kind of memory is
// known. A checksum cannot tell, because a program's stray write can reach what the interposer is yet to publish.

#include <cstring>

#include "interposer/events.h"

namespace cuvet::wire {

inline bool is_valid(const auto& /*value*/) { return true; }

inline bool is_valid(const bool& flag) {
  std::uint8_t byte = 0;
  std::memcpy(&byte, &flag, sizeof byte);
  return byte <= 1;
}

inline bool is_valid(const MemoryKind& kind) { return kind <= MemoryKind::Reserved; }
inline bool is_valid(const Pointer& pointer) { return is_valid(pointer.kind) && is_valid(pointer.freed); }
inline bool is_valid(const Word& word) { return is_valid(word.value); }
inline bool is_valid(const Region& region) {
  return is_valid(region.pointer) && is_valid(region.opaque) && is_valid(region.named) && is_valid(region.symbol);
}

inline bool is_valid(const Allocate& call) { return is_valid(call.out) && is_valid(call.kind); }
inline bool is_valid(const Free& call) { return is_valid(call.pointer); }
inline bool is_valid(const Memset& call) { return is_valid(call.to) && is_valid(call.word_at_destination); }
inline bool is_valid(const Wait& call) { return is_valid(call.query); }
inline bool is_valid(const ReadLastError& call) { return is_valid(call.clears); }

inline bool is_valid(const DeviceLimits& limits) { return is_valid(limits.reads_pageable_memory); }
inline bool is_valid(const KernelRan& run) { return is_valid(run.faulted); }
inline bool is_valid(const HostFault& fault) {
  return is_valid(fault.address) && is_valid(fault.address_known) && is_valid(fault.write);
}
inline bool is_valid(const EarlyAccess& access) { return is_valid(access.address) && is_valid(access.write); }
inline bool is_valid(const HostFreedCudaMemory& freed) { return is_valid(freed.pointer); }

}  // namespace cuvet::wire
