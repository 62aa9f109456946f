#pragma once

// Turns the arguments of runtime calls into call records, for every adapter alike.

#include <driver_types.h>
#include <unistd.h>

#include "interposer/calls/recorder.h"

namespace cuvet::describe {

inline Pointer at(const void* address) { return {.address = reinterpret_cast<Address>(address)}; }

// `per_thread` is for the _ptds and _ptsz entry points, where a null handle means the thread's own stream.
inline StreamId stream_id(cudaStream_t stream, bool per_thread) {
  if (stream == cudaStreamPerThread || (stream == nullptr && per_thread)) {
    // Odd, so that it equals no handle.
    static thread_local const StreamId own = static_cast<StreamId>(gettid()) * 2 + 1;
    return own;
  }
  return stream == nullptr ? kLegacyStream : reinterpret_cast<StreamId>(stream);
}

inline CallRecord blocking(Operation operation, bool per_thread = false) {
  return {std::move(operation), stream_id(nullptr, per_thread)};
}

inline CallRecord queued(Operation operation, cudaStream_t stream, bool per_thread = false) {
  return {std::move(operation), stream_id(stream, per_thread), true};
}

inline CallRecord graph_node(Operation operation) { return {std::move(operation), kLegacyStream, true, true}; }

inline Allocate allocate(const void* out, std::size_t bytes, MemoryKind kind, Family family) {
  return {.out = at(out), .bytes = bytes, .kind = kind, .family = family};
}

inline Allocate allocate_pitched(const void* out, const std::size_t* pitch, std::size_t width, std::size_t rows) {
  return {.out = at(out), .bytes = width, .rows = rows, .pitch_out = reinterpret_cast<Address>(pitch)};
}

inline Allocate allocate_3d(const cudaPitchedPtr* out, cudaExtent extent) {
  const auto* pitch = reinterpret_cast<const std::size_t*>(at(out).address + offsetof(cudaPitchedPtr, pitch));
  return allocate_pitched(out, pitch, extent.width, extent.height * extent.depth);
}

inline Free free(const void* pointer, Family family) { return {.pointer = at(pointer), .family = family}; }

inline Region linear(const void* start, std::size_t pitch = 0) { return {.pointer = at(start), .pitch = pitch}; }
inline Region array() { return {.opaque = true}; }

// `device` is where the symbol lives, or null if that is not known.
inline Region symbol(const void* given, std::size_t offset, const void* device) {
  const Pointer start{.address = device != nullptr ? at(device).address + offset : 0};
  return {.pointer = start, .named = true, .symbol = at(given)};
}

inline Region pitched(const cudaPitchedPtr& memory, cudaPos first = {}) {
  const std::size_t slice = memory.pitch * memory.ysize;
  const Address start = at(memory.ptr).address + first.z * slice + first.y * memory.pitch + first.x;
  return {.pointer = {.address = start}, .pitch = memory.pitch, .slice_pitch = slice};
}

inline Copy copy(Region to, Region from, Extent extent, cudaMemcpyKind kind) {
  const auto direction = static_cast<unsigned>(kind) <= cudaMemcpyDefault ? Direction(kind) : Direction::Invalid;
  return {.to = to, .from = from, .extent = extent, .direction = direction};
}

inline Copy copy(const void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return copy(linear(to), linear(from), {bytes}, kind);
}

// For cudaMemcpy3DParms and cudaMemcpy3DPeerParms. A copy with an array counts its width in that array's elements.
template <typename Parameters>
Copy copy_3d(const Parameters& p, cudaMemcpyKind kind, std::size_t element_size = 1) {
  return copy(p.dstArray != nullptr ? array() : pitched(p.dstPtr, p.dstPos),
              p.srcArray != nullptr ? array() : pitched(p.srcPtr, p.srcPos),
              {p.extent.width * element_size, p.extent.height, p.extent.depth}, kind);
}

inline Memset memset(Region to, int value, Extent extent, unsigned value_size = 1) {
  return {.to = to, .extent = extent, .value = value, .value_size = static_cast<std::uint8_t>(value_size)};
}

inline Memset memset_3d(const cudaPitchedPtr& to, int value, cudaExtent extent) {
  return memset(pitched(to), value, {extent.width, extent.height, extent.depth});
}

// For cudaMemsetParams and cudaMemsetParamsV2.
template <typename Parameters>
Memset memset_node(const Parameters& p) {
  return memset(linear(reinterpret_cast<const void*>(p.dst), p.pitch), static_cast<int>(p.value),
                {p.width * p.elementSize, p.height}, p.elementSize);
}

inline Wait wait_device() { return {.scope = Wait::For::Device}; }
inline Wait wait_stream(bool query) { return {.scope = Wait::For::Stream, .query = query}; }
inline Wait wait_event(const void* event, bool query) { return {Wait::For::Event, at(event).address, query}; }

}  // namespace cuvet::describe
