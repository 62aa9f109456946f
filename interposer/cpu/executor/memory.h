// Memory accesses, for the instructions that make them.
#pragma once

#include "interposer/cpu/executor/decoder.h"

namespace cuvet::cpu {

// Kept in Op::mode by whatever moves values between slots and memory.
struct Shape {
  uint8_t size_log : 2 = 0;  // Of one element.
  uint8_t count_log : 2 = 0;
  bool is_generic : 1 = false;  // The address may lie in a window.
  bool is_store : 1 = false;
  bool is_narrow : 1 = false;  // The address is a word, and an offset into shared memory.
  bool unused : 1 = false;

  static Shape of(const Op& op) { return std::bit_cast<Shape>(op.mode); }
  uint8_t mode() const { return std::bit_cast<uint8_t>(*this); }
  unsigned element_bytes() const { return 1U << size_log; }
  unsigned count() const { return 1U << count_log; }
  unsigned bytes() const { return element_bytes() << count_log; }
};

Shape shape_of(Type type, unsigned count);

inline constexpr unsigned kMaxAccessBytes = 16;

// Between one lane's elements, in consecutive slots from `first_slot`, and their form in memory.
void elements_to_bytes(Step step, unsigned lane, unsigned first_slot, Shape shape, std::byte* bytes);
void bytes_to_elements(Step step, unsigned lane, unsigned first_slot, Shape shape, const std::byte* bytes);

// A load's slots are its results and the address; a store's are the address and its values. The immediate is added to
// the address. An access that is indivisible moves each lane's bytes at once, even if they are several elements.
Op access_op(Shape shape, int64_t offset, bool is_indivisible);

// The bytes at a generic address that is not local. Throws Fault unless all are there and `alignment` divides it.
std::byte* locate(Warp& warp, unsigned lane, DeviceAddress address, uint64_t size, unsigned alignment, bool is_write);
// Any generic address, without alignment. Throws Fault.
void read_memory(Warp& warp, unsigned lane, DeviceAddress address, std::span<std::byte> bytes);
void write_memory(Warp& warp, unsigned lane, DeviceAddress address, std::span<const std::byte> bytes);

Value generic_address(Decoder& d, const Place& place);
// Takes what only orders accesses or steers caches; true if the access is one that threads communicate by.
bool take_memory_qualifiers(Decoder& d);
void note_poll(Decoder& d);

// A whole slot, as calls pass it.
Value load_value(Decoder& d, const Place& place, Width width);
void store_value(Decoder& d, const Place& place, Value value);

}  // namespace cuvet::cpu
