// Loads, stores, state spaces and fences.
#include "interposer/cpu/executor/memory.h"

#include <algorithm>

#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {
namespace {

DeviceAddress window_of(Space space) {
  return space == Space::Shared  ? kSharedWindow
         : space == Space::Local ? kLocalWindow
         : space == Space::Param ? parameter_window()
                                 : 0;
}

void emit_access(Decoder& d, const Place& place, Shape shape, std::span<const Value> values, bool is_indivisible) {
  shape.is_narrow = place.space == Space::Shared;
  shape.is_generic = place.space != Space::Global && place.space != Space::Const;
  const Value address = resize(d, place.base, shape.is_narrow ? Width::Word : Width::Wide);
  Op op = access_op(shape, place.offset + (shape.is_narrow ? 0 : window_of(place.space)), is_indivisible);
  if (place.space == Space::Local) op.run = op.inner;
  if (shape.is_store) {
    std::vector<Value> sources{address};
    sources.insert(sources.end(), values.begin(), values.end());
    d.emit(op, {}, sources);
  } else {
    d.emit(op, values, std::span(&address, 1));
  }
}

template <typename Slot>
Operation parameter(int64_t offset) {
  const Handler run = vector_handler([](auto set, Step step) {
    const auto* bytes = reinterpret_cast<const std::byte*>(step.warp->block().grid().parameters.data());
    write_to_all(set, step, 0, *reinterpret_cast<const Slot*>(bytes + step.op.immediate));
  });
  return {.run = run, .result = kWidthOf<Slot>, .immediate = offset, .is_foldable = false};
}

// A kernel's parameter that is named, and so needs no check; nothing for any other place.
std::optional<Value> load_parameter(Decoder& d, const Place& place, unsigned size) {
  const uint64_t offset = place.base.bits + place.offset;
  if (place.space != Space::Param || !place.base.is_constant() || offset % size != 0 ||
      offset >= d.kernel().kernel().parameter_bytes) {
    return std::nullopt;
  }
  if (size == 8) return d.apply(parameter<uint64_t>(offset), {});
  return unpack(d, d.apply(parameter<uint32_t>(offset / 4 * 4), {}), offset % 4, 8);
}

// An ld or st. Narrow elements travel packed into words.
struct Transfer {
  Type type;
  unsigned count;
  bool is_strong;
  Space space;

  explicit Transfer(Decoder& d)
      : type(d.take_type()), count(d.take_vector_size()), is_strong(take_memory_qualifiers(d)), space(d.take_space()) {
    if (type == Type::B128) {
      type = Type::B64;
      count *= 2;
    }
    Decoder::require(type != Type::Pred);
  }

  unsigned element_bytes() const { return ptx::size_of(type); }
  unsigned per_slot() const { return std::clamp(4 / element_bytes(), 1U, count); }
  Shape shape() const {
    const unsigned bytes = element_bytes() * per_slot();
    return shape_of(bytes == 1   ? Type::B8
                    : bytes == 2 ? Type::B16
                    : bytes == 4 ? Type::B32
                                 : Type::B64,
                    count / per_slot());
  }
};

void load(Decoder& d) {
  const Transfer transfer(d);
  const Shape shape = transfer.shape();
  const Place place = d.place(d.operand(1), transfer.space);
  std::vector<Value> slots;
  for (unsigned i = 0; i < shape.count(); ++i) {
    const Place part{place.space, place.base, place.offset + i * shape.element_bytes()};
    if (const std::optional<Value> value = load_parameter(d, part, shape.element_bytes())) slots.push_back(*value);
  }
  if (slots.size() != shape.count()) {
    slots.resize(shape.count());
    for (Value& slot : slots) slot = d.temporary(width_of(transfer.type));
    if (transfer.is_strong) note_poll(d);
    emit_access(d, place, shape, slots, transfer.is_strong);
  }
  const std::vector<ptx::Operand> targets = d.elements(d.operand(0), transfer.count);
  for (unsigned i = 0; i < transfer.count; ++i) {
    const Value slot = slots[i / transfer.per_slot()];
    d.write(targets[i], shift_right(d, slot, constant(i % transfer.per_slot() * 8 * transfer.element_bytes())),
            transfer.type);
  }
}

void store(Decoder& d) {
  const Transfer transfer(d);
  Shape shape = transfer.shape();
  shape.is_store = true;
  std::vector<Value> elements, slots;
  for (const ptx::Operand& element : d.elements(d.operand(1), transfer.count))
    elements.push_back(d.read(element, transfer.type));
  for (unsigned i = 0; i < transfer.count; i += transfer.per_slot()) {
    slots.push_back(pack(d, std::span(elements).subspan(i, transfer.per_slot()), 8 * transfer.element_bytes()));
  }
  const Place place = d.place(d.operand(0), transfer.space);
  Decoder::require(place.space != Space::Param && place.space != Space::Const);
  emit_access(d, place, shape, slots, transfer.is_strong);
}

DeviceAddress take_window(Decoder& d) {
  const Space space = d.take_space();
  return window_of(space == Space::Param && !d.function().is_kernel ? Space::Local : space);
}

Value convert_address(Decoder& d) {
  const DeviceAddress window = take_window(d);
  const Value address = d.source(1, d.take_type());
  Decoder::require(address.width == Width::Wide);
  const bool leaves_generic = d.take("to");
  if (window == 0) return address;
  // Only the low word survives either way, as on a GPU.
  const Value offset = bit_and(d, address, constant(UINT32_MAX));
  return leaves_generic ? offset : bit_or(d, offset, constant(window, Width::Wide));
}

Value is_in_window(Decoder& d, Value address, DeviceAddress window) {
  return d.apply(vectorised([](uint64_t a, uint64_t begin) { return in_window(a, begin); }),
                 {address, constant(window, Width::Wide)});
}

Value is_constant_memory(Decoder& d, Value address) {
  const Handler run = scalar_handler([](Step step) {
    const LinkedProgram& program = step.warp->block().grid().code.program();
    Lanes inside = 0;
    for_each_lane(step.lanes,
                  [&](unsigned lane) { inside |= Lanes{program.is_constant(step.in<uint64_t>(1)[lane])} << lane; });
    step.set_predicate(0, inside);
  });
  return d.apply({.run = run, .result = Width::Predicate, .sources = {Width::Wide}, .is_foldable = false}, {address});
}

// Constant memory and parameters lie within the global space.
Value is_in_space(Decoder& d) {
  const Space space = d.take_space();
  const Value address = d.source(1, Type::U64);
  if (space == Space::Const) return is_constant_memory(d, address);
  if (space != Space::Global) return is_in_window(d, address, window_of(space));
  return d.apply(
      negated(vectorised([](uint64_t a) { return in_window(a, kSharedWindow) || in_window(a, kLocalWindow); })),
      {address});
}

// The processor orders all but a store before a load, and a block's threads share one host thread.
void fence(Decoder& d) {
  const bool is_sequential = d.opcode() == Opcode::Membar || d.take("sc");
  const bool is_within_block = d.take("cta");
  for (const std::string_view word : {"gl", "proxy", "alias", "async", "mbarrier_init"}) d.take(word);
  d.take_space();
  take_memory_qualifiers(d);
  if (is_sequential && !is_within_block) {
    d.emit({.run = scalar_handler([](Step) { std::atomic_thread_fence(std::memory_order_seq_cst); })});
  }
}

}  // namespace

Shape shape_of(Type type, unsigned count) {
  const unsigned size = ptx::size_of(type);
  Decoder::require(size <= 8 && size * count <= kMaxAccessBytes && count <= 4);
  return {.size_log = static_cast<uint8_t>(std::countr_zero(size)),
          .count_log = static_cast<uint8_t>(std::countr_zero(count))};
}

Value generic_address(Decoder& d, const Place& place) {
  if (place.space != Space::Shared) {
    return add(d, resize(d, place.base, Width::Wide), constant(place.offset + window_of(place.space), Width::Wide));
  }
  return pack(d, add(d, resize(d, place.base, Width::Word), constant(place.offset)), constant(kSharedWindow >> 32), 32);
}

bool take_memory_qualifiers(Decoder& d) {
  d.take_all_with_prefix("L1::");
  d.take_all_with_prefix("L2::");
  d.take("nc");
  d.take("mmio");
  d.take_one_of({"cta", "cluster", "gpu", "sys"});
  d.take_one_of({"weak", "ca", "cs", "lu", "wb", "wt"});
  return d.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "cg", "cv"}).has_value();
}

void note_poll(Decoder& d) {
  d.emit({.run = scalar_handler([](Step step) { step.warp->note_poll(); })});
}

Value load_value(Decoder& d, const Place& place, Width width) {
  if (width == Width::Predicate) return is_nonzero(d, load_value(d, place, Width::Word));
  const Value value = d.temporary(width);
  emit_access(d, place, shape_of(width == Width::Wide ? Type::B64 : Type::B32, 1), std::span(&value, 1), false);
  return value;
}

void store_value(Decoder& d, const Place& place, Value value) {
  if (value.width == Width::Predicate) value = to_word(d, value);
  Shape shape = shape_of(value.width == Width::Wide ? Type::B64 : Type::B32, 1);
  shape.is_store = true;
  emit_access(d, place, shape, std::span(&value, 1), false);
}

bool decode_memory(Decoder& d) {
  switch (d.opcode()) {
    case Opcode::Ld:
    case Opcode::Ldu:
      load(d);
      return true;
    case Opcode::St:
      store(d);
      return true;
    case Opcode::Cvta:
      d.result(convert_address(d));
      return true;
    case Opcode::Isspacep:
      d.result(is_in_space(d));
      return true;
    case Opcode::Membar:
    case Opcode::Fence:
      fence(d);
      return true;
    case Opcode::Createpolicy:
      d.result(constant(0, Width::Wide));
      [[fallthrough]];
    case Opcode::Prefetch:
    case Opcode::Prefetchu:
    case Opcode::Applypriority:
    case Opcode::Discard:
      // Hints to caches that this device does not have.
      d.take_all_with_prefix("");
      return true;
    default:
      return false;
  }
}

}  // namespace cuvet::cpu
