// The handlers of loads and stores. A fast one checks all lanes against one span, and leaves whatever is odd, faults
// included, to the one that goes lane by lane.
#include <cstring>

#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/memory.h"

namespace cuvet::cpu {
namespace {

[[noreturn]] void fail(Outcome outcome, unsigned lane, DeviceAddress address, bool is_write) {
  const char* kind = outcome == Outcome::MisalignedAddress ? "misaligned " : "illegal ";
  const char* space = in_window(address, kSharedWindow)  ? " of shared memory"
                      : in_window(address, kLocalWindow) ? " of local memory"
                                                         : "";
  throw Fault{outcome, lane, kind + std::string(is_write ? "write" : "read") + space, address, is_write};
}

// As many bytes as lie together at the address, up to `size`.
std::span<std::byte> piece_at(Warp& warp, unsigned lane, DeviceAddress address, size_t size, bool is_write) {
  if (warp.local().holds(address)) return {warp.local().at(address, lane), std::min(size, 4 - address % 4)};
  const Span span = warp.block().span_at(address);
  if (!span.holds(address)) fail(Outcome::IllegalAddress, lane, address, is_write);
  return {span.at(address), std::min(size, span.end() - address)};
}

// One instruction for each size, which makes an aligned copy atomic.
void copy_at_once(std::byte* to, const std::byte* from, unsigned size) {
  const auto copy = [&]<typename T>(T) {
    *reinterpret_cast<volatile T*>(to) = *reinterpret_cast<const volatile T*>(from);
  };
  switch (size) {
    case 1:
      return copy(uint8_t{});
    case 2:
      return copy(uint16_t{});
    case 4:
      return copy(uint32_t{});
    case 8:
      return copy(uint64_t{});
    default:
      *reinterpret_cast<volatile __m128i_u*>(to) = *reinterpret_cast<const volatile __m128i_u*>(from);
  }
}

[[gnu::noinline]] void access_each_lane(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  const Step step{op, frame, lanes, warp};
  const Shape shape = Shape::of(op);
  const unsigned address_slot = shape.is_store ? 0 : shape.count(), size = shape.bytes();
  for_each_lane(lanes, [&](unsigned lane) {
    const DeviceAddress address =
        shape.is_narrow ? kSharedWindow + static_cast<uint32_t>(step.in<uint32_t>(address_slot)[lane] + op.immediate)
                        : step.in<uint64_t>(address_slot)[lane] + op.immediate;
    if (address % size != 0) fail(Outcome::MisalignedAddress, lane, address, shape.is_store);
    if (!shape.is_generic && !shape.is_narrow && address >= kSharedWindow)
      fail(Outcome::IllegalAddress, lane, address, shape.is_store);
    alignas(kMaxAccessBytes) std::array<std::byte, kMaxAccessBytes> bytes{};
    if (shape.is_store) elements_to_bytes(step, lane, 1, shape, bytes.data());
    for (unsigned done = 0; done < size;) {
      const std::span<std::byte> piece = piece_at(*warp, lane, address + done, size - done, shape.is_store);
      const unsigned part = std::bit_floor(piece.size());
      copy_at_once(shape.is_store ? piece.data() : &bytes[done], shape.is_store ? &bytes[done] : piece.data(), part);
      done += part;
    }
    if (!shape.is_store) bytes_to_elements(step, lane, 0, shape, bytes.data());
  });
}

template <typename Element>
using SlotOf = std::conditional_t<sizeof(Element) == 8, uint64_t, uint32_t>;

// Local memory, when all lanes use one address: each word is then a vector.
template <typename Element, bool IsStore>
Handler local_handler() {
  return vector_handler([](auto set, Step step) {
    const Shape shape = Shape::of(step.op);
    const auto* addresses = step.in<uint64_t>(IsStore ? 0 : shape.count());
    const uint64_t first = addresses[step.first_lane()];
    const DeviceAddress address = first + step.op.immediate;
    LocalMemory& local = step.warp->local();
    if ((lanes_where(set, [&](unsigned i) { return addresses[i] ^ first; }) & step.lanes) != 0 ||
        !local.holds(address) || (address & (shape.bytes() - 1)) != 0) [[unlikely]] {
      return step.hand_to(access_each_lane);
    }
    for (unsigned element = 0; element < shape.count(); ++element) {
      uint32_t* words = local.words(address + element * sizeof(Element));
      uint32_t* upper = words + kWarpSize;
      const uint32_t shift = sizeof(Element) < 4 ? 8 * (address % 4) : 0;
      if constexpr (IsStore) {
        const auto* values = step.in<SlotOf<Element>>(1 + element);
        const uint32_t mask = static_cast<uint32_t>(static_cast<Element>(~0)) << shift;
        write_lanes(set, words, make_lanes([&](unsigned i) {
                                  return (words[i] & ~mask) | (static_cast<uint32_t>(values[i]) << shift & mask);
                                }).data(),
                    step.lanes);
        if constexpr (sizeof(Element) == 8) {
          write_lanes(set, upper, make_lanes([&](unsigned i) -> uint32_t { return values[i] >> 32; }).data(),
                      step.lanes);
        }
      } else {
        const auto values = make_lanes([&](unsigned i) -> SlotOf<Element> {
          if constexpr (sizeof(Element) == 8) return words[i] | uint64_t{upper[i]} << 32;
          return static_cast<Element>(words[i] >> shift);
        });
        write_lanes(set, step.out<SlotOf<Element>>(element), values.data(), step.lanes);
      }
    }
  });
}

// Blocks are often 16 threads wide, so each half of a warp is looked at by itself.
constexpr unsigned kHalf = kWarpSize / 2;
constexpr Lanes kHalfLanes = kAllLanes >> kHalf;
// Up to this many lanes, it is quicker to load for each than for all.
constexpr int kFewLanes = 8;

// Global and generic addresses are wide, and shared ones are words.
template <typename Address, typename Element, unsigned Count, bool IsStore>
class Access {
 public:
  template <typename Set>
  void operator()(Set set, Step step) const {
    const auto* addresses = step.in<Address>(IsStore ? 0 : Count);
    const Address first = addresses[step.first_lane()];
    const Block& block = step.warp->block();
    Span span = block.shared();
    if constexpr (sizeof(Address) == 8) {
      const DeviceAddress address = first + step.op.immediate;
      span = block.worker().spans.guess(address);
      if (!span.holds(address)) {
        if (!Shape::of(step.op).is_generic) return step.hand_to(access_each_lane);
        if (in_window(address, kLocalWindow)) return step.hand_to(step.op.inner);
        span = block.span_at(address);
      }
      if (span.size < kBytes) return step.hand_to(access_each_lane);
    }
    const Target target(span, step.op.immediate);
    if (!IsStore && (lanes_where(set, [&](unsigned i) { return addresses[i] ^ first; }) & step.lanes) == 0) {
      return target.flaws(first) == 0 ? broadcast(set, step, target.at(first)) : step.hand_to(access_each_lane);
    }
    if (step.lanes == kAllLanes && move_rows(set, step, target, addresses)) return;
    if ((lanes_where(set, [&](unsigned i) { return target.flaws(addresses[i]); }) & step.lanes) != 0) [[unlikely]] {
      return step.hand_to(access_each_lane);
    }
    if (!IsStore && Count == 1 && std::popcount(step.lanes) > kFewLanes) return gather(set, step, target, addresses);
    const Slots slots = slots_of(step);
    for_each_lane(step.lanes, [&](unsigned lane) { move(slots, lane, target.at(addresses[lane])); });
  }

 private:
  static constexpr Address kBytes = sizeof(Element) * Count;
  using Slot = SlotOf<Element>;
  using Slots = std::array<std::conditional_t<IsStore, const Slot*, Slot*>, Count>;

  // A span, as the lanes' addresses reach it.
  struct Target {
    std::byte* bytes;
    Address begin, last_offset, bias;

    Target(const Span& span, int64_t immediate)
        : bytes(span.bytes), begin(span.begin), last_offset(span.size - kBytes), bias(immediate - span.begin) {}

    // Zero for a good address. An offset out of range has its top bit set, or else its distance from the last has.
    Address flaws(Address address) const {
      constexpr Address kTop = Address{1} << (8 * sizeof(Address) - 1);
      const Address offset = address + bias;
      return ((offset | (last_offset - offset)) & kTop) | ((offset + begin) & (kBytes - 1));
    }
    std::byte* at(Address address) const { return bytes + static_cast<std::make_signed_t<Address>>(address + bias); }
  };

  static Slots slots_of(Step step) {
    Slots slots;
    for (unsigned i = 0; i < Count; ++i) {
      if constexpr (IsStore) {
        slots[i] = step.in<Slot>(1 + i);
      } else {
        slots[i] = step.out<Slot>(i);
      }
    }
    return slots;
  }

  static void move(const Slots& slots, size_t lane, std::byte* bytes) {
    auto* elements = reinterpret_cast<Element*>(bytes);
    for (unsigned i = 0; i < Count; ++i) {
      if constexpr (IsStore) {
        elements[i] = slots[i][lane];
      } else {
        slots[i][lane] = elements[i];
      }
    }
  }

  template <unsigned Stride>
  static void move_half(const Slots& slots, size_t first, std::byte* bytes) {
#pragma GCC ivdep
#pragma GCC unroll 1
    for (size_t i = 0; i < kHalf; ++i) move(slots, first + i, bytes + i * Stride);
  }

  // Does the access if it is good, and each half is consecutive or each loads from one place.
  template <typename Set>
  static bool move_rows(Set set, Step step, const Target& target, const Address* addresses) {
    const Address lower = addresses[0], upper = addresses[kHalf];
    if ((target.flaws(lower) | target.flaws(upper)) != 0) return false;
    LaneArray<Address> steps;
    set.blend(steps.data(), make_lanes([&](unsigned i) { return addresses[i] - lower; }).data(),
              make_lanes([&](unsigned i) { return addresses[i] - upper; }).data(), kHalfLanes);
    const Slots slots = slots_of(step);
    if (lanes_where(set, [&](unsigned i) { return steps[i] ^ (i % kHalf * kBytes); }) == 0) {
      constexpr Address kToLast = (kHalf - 1) * kBytes;
      if ((target.flaws(lower + kToLast) | target.flaws(upper + kToLast)) != 0) return false;
      move_half<kBytes>(slots, 0, target.at(lower));
      move_half<kBytes>(slots, kHalf, target.at(upper));
      return true;
    }
    if (IsStore || set.nonzero(steps.data()) != 0) return false;
    std::array<std::array<std::byte, kBytes>, 2> values;
    std::memcpy(&values[0], target.at(lower), kBytes);
    std::memcpy(&values[1], target.at(upper), kBytes);
    move_half<0>(slots, 0, values[0].data());
    move_half<0>(slots, kHalf, values[1].data());
    return true;
  }

  template <typename Set>
  static void broadcast(Set set, Step step, const std::byte* bytes) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < Count; ++i) write_to_all(set, step, i, Slot{reinterpret_cast<const Element*>(bytes)[i]});
  }

  // Inactive lanes load from where an active one does.
  template <typename Set>
  static void gather(Set set, Step step, const Target& target, const Address* addresses) {
    const Address safe = addresses[step.first_lane()];
    LaneArray<Address> chosen;
    set.blend(chosen.data(), addresses, make_lanes([&](unsigned) { return safe; }).data(), step.lanes);
    const auto values =
        make_lanes([&](unsigned i) -> Slot { return *reinterpret_cast<const Element*>(target.at(chosen[i])); });
    write_lanes(set, step.out<Slot>(0), values.data(), step.lanes);
  }
};

template <typename Element, unsigned Count, bool IsStore>
void choose_handlers(Op& op, Shape shape) {
  op.run = shape.is_narrow ? vector_handler(Access<uint32_t, Element, Count, IsStore>{})
                           : vector_handler(Access<uint64_t, Element, Count, IsStore>{});
  op.inner = local_handler<Element, IsStore>();
}

template <bool IsStore>
void choose_handlers(Op& op, Shape shape) {
  const auto is = [&](unsigned element_bytes, unsigned count) {
    return shape.element_bytes() == element_bytes && shape.count() == count;
  };
  if (is(1, 1)) choose_handlers<uint8_t, 1, IsStore>(op, shape);
  if (is(2, 1)) choose_handlers<uint16_t, 1, IsStore>(op, shape);
  if (is(4, 1)) choose_handlers<uint32_t, 1, IsStore>(op, shape);
  if (is(4, 2)) choose_handlers<uint32_t, 2, IsStore>(op, shape);
  if (is(4, 4)) choose_handlers<uint32_t, 4, IsStore>(op, shape);
  if (is(8, 1)) choose_handlers<uint64_t, 1, IsStore>(op, shape);
  if (is(8, 2)) choose_handlers<uint64_t, 2, IsStore>(op, shape);
}

}  // namespace

Op access_op(Shape shape, int64_t offset, bool is_indivisible) {
  Op op{.run = access_each_lane, .inner = access_each_lane, .immediate = offset, .mode = shape.mode()};
  if (is_indivisible && shape.count() > 1) return op;
  if (shape.is_store) {
    choose_handlers<true>(op, shape);
  } else {
    choose_handlers<false>(op, shape);
  }
  return op;
}

void elements_to_bytes(Step step, unsigned lane, unsigned first_slot, Shape shape, std::byte* bytes) {
  const unsigned size = shape.element_bytes();
  for (unsigned i = 0; i < shape.count(); ++i) {
    copy_at_once(bytes + i * size, step.in<std::byte>(first_slot + i) + lane * std::max(size, 4U), size);
  }
}

void bytes_to_elements(Step step, unsigned lane, unsigned first_slot, Shape shape, const std::byte* bytes) {
  const unsigned size = shape.element_bytes();
  for (unsigned i = 0; i < shape.count(); ++i) {
    copy_at_once(step.out<std::byte>(first_slot + i) + lane * std::max(size, 4U), bytes + i * size, size);
  }
}

std::byte* locate(Warp& warp, unsigned lane, DeviceAddress address, uint64_t size, unsigned alignment, bool is_write) {
  if (in_window(address, kLocalWindow)) {
    throw Fault{Outcome::InvalidSpace, lane, "an operation that local memory does not have", address, is_write};
  }
  if ((address & (alignment - 1)) != 0) fail(Outcome::MisalignedAddress, lane, address, is_write);
  const Span span = warp.block().span_at(address);
  if (!span.holds(address, size)) fail(Outcome::IllegalAddress, lane, address, is_write);
  return span.at(address);
}

void read_memory(Warp& warp, unsigned lane, DeviceAddress address, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const std::span<std::byte> piece = piece_at(warp, lane, address + done, bytes.size() - done, false);
    std::memcpy(&bytes[done], piece.data(), piece.size());
    done += piece.size();
  }
}

void write_memory(Warp& warp, unsigned lane, DeviceAddress address, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const std::span<std::byte> piece = piece_at(warp, lane, address + done, bytes.size() - done, true);
    std::memcpy(piece.data(), &bytes[done], piece.size());
    done += piece.size();
  }
}

}  // namespace cuvet::cpu
