#include "interposer/calls/resolver.h"

#include <cstring>

#include "interposer/host/heap_hooks.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/stacks.h"
#include "interposer/host/thread_state.h"

extern "C" void* __libc_stack_end;

namespace cuvet {
namespace {

constexpr Address kUserSpaceEnd = Address{1} << 47;

// Arrays of 64-bit integers are full of words in the range of addresses; a few misses show that this is one.
constexpr int kMostMisses = 12;
constexpr std::size_t kMostWords = 128;

bool is_on_a_stack(Address address) {
  // The main thread's variables are often lent to other threads. No mapping comes this close to its stack.
  constexpr Address kMainStackSize = 8 << 20;
  const auto main_end = reinterpret_cast<Address>(__libc_stack_end);
  return Range{main_end - kMainStackSize, main_end}.contains(address) ||
         (!this_thread.handling_fault && stack_of_this_thread().contains(address));
}

// Otherwise the host may have the address by now, or its own block may start there.
bool is_surely_cudas(const Pointer& cuda) {
  return !cuda.freed && (cuda.offset() < cuda.size || is_device_only(cuda.kind));
}

Pointer look_up(Address address) {
  if (address < kNullEnd) return {.address = address, .kind = MemoryKind::Null};
  const std::optional<Pointer> cuda = cuda_allocations().find(address);
  if (cuda && is_surely_cudas(*cuda)) return *cuda;
  if (is_on_a_stack(address)) return {.address = address, .kind = MemoryKind::Stack};
  if (const std::optional<Pointer> block = host_heap.find(address)) return announced(*block);
  if (object_at(address)) return {.address = address, .kind = MemoryKind::Global};
  return cuda.value_or(Pointer{.address = address});
}

// The driver gives freed address space back, and an mmap may have taken it since. Its own mappings are shared.
bool was_taken_by_host(const Pointer& freed) {
  char byte = 0;
  if (session_policy().device != DeviceKind::Gpu || read_safely(freed.address, &byte, 1) == 0) return false;
  const std::optional<Mapping> mapping = mapping_at(freed.address);
  return mapping && !mapping->shared;
}

std::size_t read_host(const Pointer& from, std::span<std::uint8_t> to) {
  // Reading managed memory would move it.
  if (from.freed || !(is_pageable(from.kind) || from.kind == MemoryKind::Pinned)) return 0;
  std::size_t size = to.size();
  if (from.size != 0) {
    size = std::min(size, from.size - from.offset());
  } else if (const Range stack = stack_of_this_thread();
             stack.contains(from.address) && from.address > reinterpret_cast<Address>(__builtin_frame_address(0))) {
    size = std::min(size, stack.end - from.address);
  } else {
    return read_safely(from.address, to.data(), size);
  }
  // Not memcpy, which a sanitizer would check on the program's behalf.
  const auto* source = reinterpret_cast<const volatile std::uint8_t*>(from.address);
  size -= size % sizeof(Address);
  for (std::size_t offset = 0; offset < size; offset += sizeof(Address)) {
    using Unaligned [[gnu::aligned(1), gnu::may_alias]] = Address;
    const Address word = *reinterpret_cast<const volatile Unaligned*>(source + offset);
    std::memcpy(&to[offset], &word, sizeof word);
  }
  return size;
}

Address word_in(std::span<const std::uint8_t> bytes, std::size_t offset) {
  Address value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// After many misses it gives up if it may, or else looks only for CUDA memory, which is quick.
std::vector<Word> scan(std::span<const std::uint8_t> bytes, bool may_give_up) {
  // Nothing that the maps miss lies lower, while pairs of small integers do.
  constexpr Address kLowestUnknown = Address{1} << 32;
  std::vector<Word> words;
  int misses = 0;
  for (std::size_t offset = 0; offset + sizeof(Address) <= bytes.size(); offset += sizeof(Address)) {
    const Address value = word_in(bytes, offset);
    if (value < kNullEnd || value >= kUserSpaceEnd) continue;
    if (misses >= kMostMisses && !cuda_allocations().find(value)) continue;
    const Pointer pointer = look_up(value);
    const bool known = pointer.kind != MemoryKind::Unknown;
    if (known || value >= kLowestUnknown) words.push_back({offset, pointer});
    misses += known ? -1 : 1;
    if (may_give_up && (misses == kMostMisses || words.size() == kMostWords)) break;
  }
  return words;
}

}  // namespace

AddressMap& cuda_allocations() { return immortal<AddressMap>(); }

Pointer resolve(Address address) {
  const Pointer known = look_up(address);
  if (known.freed && was_taken_by_host(known)) return {.address = address, .kind = MemoryKind::HostOther};
  if (known.kind != MemoryKind::Unknown || address >= kUserSpaceEnd) return known;
  announce_objects();
  if (object_at(address)) return {.address = address, .kind = MemoryKind::Global};
  if (char byte = 0; read_safely(address, &byte, 1) == 1) return {.address = address, .kind = MemoryKind::HostOther};
  const std::optional<Mapping> mapping = mapping_at(address);
  if (!mapping) return known;
  return {.address = address,
          .base = mapping->range.start,
          .size = mapping->range.end - mapping->range.start,
          .kind = MemoryKind::Reserved};
}

std::vector<Word> words_in(std::span<const std::uint8_t> bytes) { return scan(bytes, false); }

std::vector<Word> cuda_words_in(std::span<const std::uint8_t> bytes) {
  const AddressMap& allocations = cuda_allocations();
  std::vector<Word> words;
  for (std::size_t offset = 0; offset + sizeof(Address) <= bytes.size(); offset += sizeof(Address)) {
    const Address value = word_in(bytes, offset);
    if (value < kNullEnd) continue;
    if (const std::optional<Pointer> cuda = allocations.find(value))
      words.push_back({offset, is_surely_cudas(*cuda) ? *cuda : look_up(value)});
  }
  return words;
}

std::vector<Word> words_at(const Pointer& start, std::uint64_t size) {
  std::array<std::uint8_t, kScannedBytes> buffer;
  const std::span<std::uint8_t> wanted = std::span(buffer).first(std::min(size, kScannedBytes));
  return scan(wanted.first(read_host(start, wanted)), true);
}

Pointer word_at(const Pointer& place) {
  const std::vector<Word> words = words_at(place, sizeof(Address));
  return words.empty() ? Pointer{} : words[0].value;
}

}  // namespace cuvet
