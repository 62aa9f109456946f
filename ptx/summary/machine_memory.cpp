// The machine's loads, stores and calls to the runtime.
#include <algorithm>

#include "ptx/summary/arithmetic.h"
#include "ptx/summary/machine.h"
#include "ptx/summary/pointers.h"

namespace cuvet::ptx {
namespace {

using Kind = MemoryAccess::Kind;

// Far past any stack, and small enough that sums of offsets cannot overflow.
constexpr int64_t kMaxOffset = int64_t{1} << 40;

const Operand& lane_of(const Instruction& instruction, size_t index, uint32_t lane) {
  const Operand& operand = instruction.operands[index];
  return lane < operand.elements.size() ? operand.elements[lane] : operand;
}

uint8_t uses_by_atomic(const Instruction& atomic) {
  if (atomic.has("and") || atomic.has("or") || atomic.has("xor")) return kBytes;
  if (atomic.has("cas") || atomic.has("exch")) return 0;
  return kNumber | (is_float(atomic.type()) ? kAsFloat : kAsInteger);
}

std::optional<std::string> string_in(const Variable* variable, int64_t offset) {
  if (!variable || size_of(variable->type) != 1 || variable->initializer.empty() || offset < 0) return std::nullopt;
  std::string text;
  for (size_t i = offset; i < variable->initializer.size() && variable->initializer[i].value.value != 0; ++i) {
    text += static_cast<char>(variable->initializer[i].value.value);
  }
  return text;
}

size_t count_arguments(std::string_view format) {
  size_t count = 0;
  for (size_t at = format.find('%'); at != std::string_view::npos;) {
    const size_t end = std::min(format.find_first_not_of("-+ #.*0123456789", at + 1), format.size());
    count += format.substr(at, 2) == "%%" ? 0 : 1 + std::count(format.begin() + at, format.begin() + end, '*');
    at = format.find('%', end + 1);
  }
  return count;
}

// The compiler may store two constant ints as one word, which looks the same as one argument too few.
bool may_hide_arguments(const Expressions& e, const SeenPrintf& call) {
  const auto is_constant_word = [&](const StackMemory::Cell& cell) {
    return cell.size == 8 && e.constant_value(cell.value);
  };
  const auto wants_more = [&](const std::string& format) { return count_arguments(format) > call.cells.size(); };
  return std::any_of(call.cells.begin(), call.cells.end(), is_constant_word) &&
         std::any_of(call.formats.begin(), call.formats.end(), wants_more);
}

}  // namespace

std::optional<Slot> Machine::slot_at(ExpressionId address) const {
  Expression node = e_[address];
  int64_t offset = 0;
  if (node.op == Op::Add && e_.constant_value(node.b)) {
    offset = e_[node.b].value;
    node = e_[node.a];
  }
  if (node.op != Op::Stack || offset < 0 || offset > kMaxOffset) return std::nullopt;
  return Slot{static_cast<uint32_t>(node.value), offset};
}

// The start and end of the source's variable that holds `slot`, or of a little more.
std::pair<Slot, int64_t> Machine::variable_around(Slot slot) const {
  const Object& object = objects_[slot.object];
  const std::vector<Slot>& starts = object.facts->variable_starts;
  const auto next = std::upper_bound(starts.begin(), starts.end(), Slot{object.variable, slot.offset});
  const int64_t first = next != starts.begin() && next[-1].object == object.variable ? next[-1].offset : 0;
  return {{slot.object, first}, next != starts.end() && next->object == object.variable ? next->offset : kMaxOffset};
}

// Something is written at an offset that is not known, if `address` points into the stack at all.
void Machine::clobber(Frame& frame, ExpressionId address) {
  for (const PointerCase& each : pointer_cases(e_, address)) {
    if (e_[each.root].op != Op::Stack) continue;
    const auto [first, end] = variable_around({static_cast<uint32_t>(e_[each.root].value), each.place.offset});
    frame.state.memory.clobber(e_, first, end);
  }
}

ExpressionId Machine::load_slot(Frame& frame, Slot slot, uint32_t size) {
  if (size == 0 || size > 8) return kNone;
  const uint32_t argument_offset = objects_[slot.object].argument_offset;
  if (argument_offset != kNone) return e_.leaf(Op::Argument, argument_offset + slot.offset, size * 8);
  return frame.state.memory.load(e_, slot, size);
}

void Machine::access_stack(Frame& frame, const MemoryAccess& access, Slot slot) {
  const Instruction& instruction = *frame.current;
  const uint32_t size = size_of(access.type);
  StackMemory& memory = frame.state.memory;
  for (uint32_t lane = 0; lane < instruction.lanes(); ++lane, slot.offset += size) {
    if (access.kind == Kind::Read) {
      write(frame, lane_of(instruction, 0, lane), load_slot(frame, slot, size), is_signed(access.type));
    } else if (instruction.opcode != Opcode::St || size == 0 || size > 8) {
      memory.clobber(e_, slot, slot.offset + access.width);
      if (instruction.opcode == Opcode::Atom) write(frame, instruction.operands[0], kNone);
    } else {
      const ExpressionId value = read(frame, lane_of(instruction, 1, lane), access.type);
      const ExpressionId before = instruction.guard ? memory.load(e_, slot, size) : kNone;
      memory.store(e_, slot, before == kNone ? value : e_.select(guard(frame), value, before), access.type,
                   instruction.location);
    }
  }
}

SeenAccess& Machine::note(Frame& frame, const MemoryAccess& access, ExpressionId address) {
  ExpressionId condition = e_.both(e_.both(frame.state.condition, alive), guard(frame));
  if (access.may_be_shorter) condition = e_.both(condition, e_.unknown(1));
  const uint32_t element_width = access.type == Type::None ? access.width : size_of(access.type);
  seen_.accesses.push_back({{.kind = access.kind,
                             .width = access.width,
                             .element_width = element_width,
                             .source = frame.source(),
                             .address = address,
                             .condition = condition,
                             .loop = loop},
                            access.space,
                            access.type});
  return seen_.accesses.back();
}

void Machine::access(Frame& frame, const MemoryAccess& access) {
  const Instruction& instruction = *frame.current;
  const ExpressionId address = read(frame, instruction.operands[access.operand], Type::None);
  if (const std::optional<Slot> slot = slot_at(address); slot && instruction.opcode != Opcode::Cp)
    return access_stack(frame, access, *slot);

  if (access.kind != Kind::Read && (access.space == Space::Generic || access.space == Space::Local))
    clobber(frame, address);
  SeenAccess& seen = note(frame, access, address);
  if (instruction.opcode == Opcode::Cp) {
    seen.access.uses = access.kind == Kind::Read ? kStored : 0;
    return;
  }
  const uint8_t operand_uses = access.kind == Kind::Atomic ? uses_by_atomic(instruction) : 0;
  seen.access.uses = operand_uses;
  for (uint32_t lane = 0; lane < instruction.lanes(); ++lane) {
    for (size_t i = access.operand + 1; access.kind != Kind::Read && i < instruction.operands.size(); ++i) {
      seen.values.push_back(read(frame, lane_of(instruction, i, lane), access.type));
      e_.add_uses(seen.values.back(), operand_uses ? operand_uses : uint8_t{kStored});
    }
    if (access.operand == 0) continue;
    seen.values.push_back(
        e_.load(e_.with_constant(Op::Add, address, lane * size_of(access.type)), bits_of(access.type)));
    write(frame, lane_of(instruction, 0, lane), seen.values.back(), is_signed(access.type));
  }
}

// A pointer that is passed to a function.
ExpressionId Machine::argument(Frame& frame, const Operand& operand) {
  const ExpressionId value = read(frame, operand, Type::B64);
  const std::optional<Slot> slot = operand.is(Operand::Kind::Local) ? slot_at(value) : std::nullopt;
  const ExpressionId loaded = slot ? load_slot(frame, *slot, 8) : value;
  return loaded == kNone ? e_.unknown(64) : loaded;
}

// Empty unless every string that it can point to is known.
std::vector<std::string> Machine::strings_at(ExpressionId address) {
  std::vector<std::string> strings;
  for (const PointerCase& each : pointer_cases(e_, address)) {
    const Expression root = e_[each.root];
    const std::optional<std::string> text = root.op == Op::Static && each.place.stride == 0
                                                ? string_in(seen_.statics[root.value], each.place.offset)
                                                : std::nullopt;
    if (!text) return {};
    strings.push_back(*text);
  }
  return strings;
}

void Machine::note_printf(Frame& frame, ExpressionId format, ExpressionId buffer) {
  SeenPrintf call{strings_at(format), {}, frame.source()};
  const std::optional<Slot> start = slot_at(buffer);
  if (!start && e_.constant_value(buffer) != 0) return;
  bool is_known = !call.formats.empty();
  if (start) {
    const int64_t end = variable_around(*start).second;
    int64_t filled = 0;
    for (StackMemory::Cell cell : frame.state.memory.cells) {
      if (cell.slot < *start || cell.slot >= Slot{start->object, end}) continue;
      cell.slot.offset -= start->offset;
      // -G code keeps other variables right after the buffer, and they were stored for other lines.
      if (frame.module.is_debug() && cell.stored_at != frame.current->location) break;
      // The compiler makes one call of two that end different branches, each with its own format and arguments.
      is_known &= cell.size >= 4 && cell.type != Type::None && !(cell.is_merged && call.formats.size() > 1);
      is_known &= cell.slot.offset == (filled + cell.size - 1) / cell.size * cell.size;
      filled = cell.slot.offset + cell.size;
      call.cells.push_back(cell);
    }
    is_known &= !call.cells.empty();
    frame.state.memory.forget(*start, start->offset + filled);
  }
  if (is_known && !may_hide_arguments(e_, call)) seen_.printfs.push_back(std::move(call));
}

void Machine::drop_arguments(Frame& caller) {
  const Operand* arguments = Call(*caller.current).arguments;
  for (size_t i = 0; arguments && i < arguments->elements.size(); ++i) {
    const Operand& operand = arguments->elements[i];
    const std::optional<Slot> slot =
        operand.is(Operand::Kind::Local) ? slot_at(caller.addresses[operand.index]) : std::nullopt;
    if (slot) caller.state.memory.forget(*slot, kMaxOffset);
  }
}

void Machine::call_outside(Frame& frame, std::string_view name) {
  const Call call(*frame.current);
  std::vector<ExpressionId> arguments;
  for (size_t i = 0; call.arguments && i < call.arguments->elements.size(); ++i)
    arguments.push_back(argument(frame, call.arguments->elements[i]));
  if (name == "vprintf" && arguments.size() == 2) {
    note_printf(frame, arguments[0], arguments[1]);
  } else if (name != "malloc" && name != "free" && name != "__assertfail") {
    seen_.is_complete = false;
    for (const ExpressionId each : arguments) clobber(frame, each);
  }
  drop_arguments(frame);
  if (!call.results) return;
  write(frame, *call.results, kNone);
  for (const Operand& result : call.results->elements) {
    const std::optional<Slot> slot = slot_at(read(frame, result, Type::B64));
    if (slot) frame.state.memory.forget(*slot, kMaxOffset);
    if (slot && name == "malloc")
      frame.state.memory.store(e_, *slot, e_.pointer(e_.binary(Op::Add, e_.leaf(Op::Static, 0, 64), e_.unknown(64))),
                               Type::B64);
  }
}

}  // namespace cuvet::ptx
