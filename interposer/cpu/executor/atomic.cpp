// atom and red.
#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/floats.h"
#include "interposer/cpu/executor/memory.h"

namespace cuvet::cpu {
namespace {

enum Action : uint8_t { kAdd, kMin, kMax, kInc, kDec, kAnd, kOr, kXor, kExchange, kCompareExchange };
enum AtomicSlot : uint8_t { kOld, kAddress, kOperand, kReplacement };

// `Update` takes the old value, the operand, a compare-and-swap's replacement, and whether the memory is shared.
template <typename T, typename Update>
class Atomic {
 public:
  explicit Atomic(Step step) : step_(step) {}

  void run() {
    // The immediate is set for an action that a program may wait with.
    if (step_.op.immediate != 0 || operands_[step_.first_lane()] == 0) step_.warp->note_poll();
    Span span;
    for (Lanes left = step_.lanes; left != 0;) {
      const unsigned lane = std::countr_zero(left);
      const DeviceAddress address = addresses_[lane];
      if (!span.holds(address, sizeof(T)) || address % sizeof(T) != 0) [[unlikely]] {
        locate(*step_.warp, lane, address, sizeof(T), sizeof(T), true);
        span = step_.warp->block().span_at(address);
      }
      T& target = *reinterpret_cast<T*>(span.at(address));
      // One host thread runs a whole block.
      if (span.begin == kSharedWindow) {
        target = take_turn(lane, target, true);
        left &= left - 1;
      } else {
        left = exchange(std::atomic_ref(target), left);
      }
    }
  }

 private:
  using Slot = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  T take_turn(unsigned lane, T old, bool is_shared) {
    olds_[lane] = old;
    return Update{}(old, static_cast<T>(operands_[lane]), static_cast<T>(replacements_[lane]), is_shared);
  }

  // The first lanes, as long as they have one address, take their turns within one exchange. Gives the rest.
  Lanes exchange(std::atomic_ref<T> target, Lanes lanes) {
    const DeviceAddress address = addresses_[std::countr_zero(lanes)];
    for (T seen = target.load();;) {
      T value = seen;
      Lanes rest = lanes;
      for (; rest != 0 && addresses_[std::countr_zero(rest)] == address; rest &= rest - 1)
        value = take_turn(std::countr_zero(rest), value, false);
      if (value == seen || target.compare_exchange_weak(seen, value)) return rest;
    }
  }

  const Step step_;
  Slot* olds_ = step_.out<Slot>(kOld);
  const DeviceAddress* addresses_ = step_.in<DeviceAddress>(kAddress);
  const Slot* operands_ = step_.in<Slot>(kOperand);
  const Slot* replacements_ = step_.in<Slot>(kReplacement);
};

template <typename T, typename Update>
Handler atomic_handler(Update) {
  return scalar_handler([](Step step) { Atomic<T, Update>(step).run(); });
}

template <typename T>
Handler integer_handler(Action action, bool is_signed) {
  using Signed = std::make_signed_t<T>;
  switch (action) {
    case kAdd:
      return atomic_handler<T>([](T old, T b, T, bool) { return old + b; });
    case kMin:
      if (is_signed) return atomic_handler<T>([](Signed old, Signed b, T, bool) { return std::min(old, b); });
      return atomic_handler<T>([](T old, T b, T, bool) { return std::min(old, b); });
    case kMax:
      if (is_signed) return atomic_handler<T>([](Signed old, Signed b, T, bool) { return std::max(old, b); });
      return atomic_handler<T>([](T old, T b, T, bool) { return std::max(old, b); });
    case kInc:
      return atomic_handler<T>([](T old, T b, T, bool) { return old >= b ? 0 : old + 1; });
    case kDec:
      return atomic_handler<T>([](T old, T b, T, bool) { return old == 0 || old > b ? b : old - 1; });
    case kAnd:
      return atomic_handler<T>([](T old, T b, T, bool) { return old & b; });
    case kOr:
      return atomic_handler<T>([](T old, T b, T, bool) { return old | b; });
    case kXor:
      return atomic_handler<T>([](T old, T b, T, bool) { return old ^ b; });
    case kExchange:
      return atomic_handler<T>([](T, T b, T, bool) { return b; });
    default:
      return atomic_handler<T>([](T old, T b, T c, bool) { return old == b ? c : old; });
  }
}

template <typename Format>
Handler small_float_handler(bool is_pair) {
  static constexpr auto kSum = [](uint32_t a, uint32_t b) {
    return Format::narrow(Format::widen(a) + Format::widen(b));
  };
  if (!is_pair) return atomic_handler<uint16_t>([](uint16_t old, uint16_t b, uint16_t, bool) { return kSum(old, b); });
  return atomic_handler<uint32_t>(
      [](uint32_t old, uint32_t b, uint32_t, bool) { return kSum(old, b) | kSum(old >> 16, b >> 16) << 16; });
}

Handler float_handler(Type type) {
  if (element_type(type) == Type::F16) return small_float_handler<Half>(is_pair(type));
  if (element_type(type) == Type::Bf16) return small_float_handler<Bfloat16>(is_pair(type));
  if (type == Type::F64) {
    return atomic_handler<uint64_t>([](uint64_t old, uint64_t b, uint64_t, bool is_shared) {
      const auto x = std::bit_cast<double>(old), y = std::bit_cast<double>(b);
      if (!is_shared && std::isunordered(x, y)) return std::isnan(y) ? b : old;
      return std::bit_cast<uint64_t>(canonical(x + y, x, y));
    });
  }
  Decoder::require(type == Type::F32);
  // Only global memory flushes subnormals.
  return atomic_handler<uint32_t>([](uint32_t old, uint32_t b, uint32_t, bool is_shared) {
    const auto x = std::bit_cast<float>(old), y = std::bit_cast<float>(b);
    return std::bit_cast<uint32_t>(canonical(is_shared ? x + y : flushed(flushed(x) + flushed(y))));
  });
}

Handler handler_for(Action action, Type type) {
  if (ptx::is_float(type)) {
    Decoder::require(action == kAdd);
    return float_handler(type);
  }
  if (ptx::size_of(type) == 8) return integer_handler<uint64_t>(action, ptx::is_signed(type));
  if (ptx::size_of(type) == 4) return integer_handler<uint32_t>(action, ptx::is_signed(type));
  Decoder::require(type == Type::B16 && action == kCompareExchange);
  return atomic_handler<uint16_t>([](uint16_t old, uint16_t b, uint16_t c, bool) { return old == b ? c : old; });
}

// The slots are pairs of halves, but for the address. An exchange has the immediate set.
[[gnu::target("cx16")]] void swap_128_bits(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  constexpr unsigned kWhere = 2, kExpected = 3, kNew = 5;
  const Step step{op, frame, lanes, warp};
  warp->note_poll();
  for (; lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = std::countr_zero(lanes);
    const auto pair = [&](unsigned slot) {
      return step.in<uint64_t>(slot)[lane] | __uint128_t{step.in<uint64_t>(slot + 1)[lane]} << 64;
    };
    auto* target =
        reinterpret_cast<__uint128_t*>(locate(*warp, lane, step.in<DeviceAddress>(kWhere)[lane], 16, 16, true));
    __uint128_t expected = 0, seen = pair(kExpected);
    do {
      expected = seen;
      seen = __sync_val_compare_and_swap(target, expected, pair(kNew));
    } while (op.immediate != 0 && seen != expected);
    step.out<uint64_t>(0)[lane] = seen;
    step.out<uint64_t>(1)[lane] = seen >> 64;
  }
}

void decode_128_bits(Decoder& d, Action action, const Place& place) {
  Decoder::require(action >= kExchange);
  const auto half = [&](size_t operand, size_t part) { return d.elements(d.operand(operand), 2)[part]; };
  const auto read = [&](size_t operand, size_t part) { return d.read(half(operand, part), Type::B64); };
  const size_t replacement = action == kExchange ? 2 : 3;
  const Value low = d.temporary(Width::Wide), high = d.temporary(Width::Wide);
  d.emit({.run = swap_128_bits, .immediate = action == kExchange}, {low, high},
         {generic_address(d, place), read(2, 0), read(2, 1), read(replacement, 0), read(replacement, 1)});
  d.write(half(0, 0), low);
  d.write(half(0, 1), high);
}

}  // namespace

bool decode_atomic(Decoder& d) {
  if (!d.is_one_of({Opcode::Atom, Opcode::Red})) return false;
  const size_t address_index = d.opcode() == Opcode::Atom ? 1 : 0;
  const auto action =
      static_cast<Action>(d.require_one_of({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"}));
  const Type type = d.take_type();
  const unsigned count = d.take_vector_size();
  d.take("noftz");
  take_memory_qualifiers(d);
  Place place = d.place(d.operand(address_index), d.take_space());
  if (type == Type::B128) {
    decode_128_bits(d, action, place);
    return true;
  }
  const Op op{.run = handler_for(action, type), .immediate = action >= kExchange};

  // A vector is atomic element by element.
  std::vector<Value> olds;
  for (const ptx::Operand& element : d.elements(d.operand(address_index + 1), count)) {
    const Value operand = d.read(element, type);
    const Value replacement = action == kCompareExchange ? d.source(address_index + 2, type) : operand;
    const Value address = generic_address(d, place);
    olds.push_back(d.temporary(width_of(type)));
    d.emit(op, {olds.back()}, {address, operand, replacement}).writes_early = true;
    place.offset += ptx::size_of(type);
  }
  if (d.opcode() == Opcode::Atom) {
    const std::vector<ptx::Operand> targets = d.elements(d.operand(0), count);
    for (unsigned i = 0; i < count; ++i) d.write(targets[i], olds[i]);
  }
  return true;
}

}  // namespace cuvet::cpu
