// The Decoder's members that read and write operands.
#include "interposer/cpu/executor/decoder.h"
#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {
namespace {

using Kind = ptx::Operand::Kind;

constexpr std::string_view kAxes = "xyzw";
constexpr std::string_view kColors = "rgba";

}  // namespace

const ptx::Operand& Decoder::operand(size_t index) const {
  require(index < operand_count());
  return instruction_->operands[index];
}

std::vector<ptx::Operand> Decoder::elements(const ptx::Operand& whole, size_t count) const {
  if (whole.is(Kind::Vector)) {
    require(whole.elements.size() == count);
    return whole.elements;
  }
  std::vector<ptx::Operand> parts(count, whole);
  if (count > 1 && !whole.is(Kind::Sink)) {
    require(whole.is(Kind::Register) && count <= kAxes.size());
    for (size_t i = 0; i < count; ++i) parts[i].selector = {kAxes[i]};
  }
  return parts;
}

Value Decoder::register_of(const ptx::Operand& named) const {
  const uint32_t first = first_register_[named.index];
  const uint32_t parts = first_register_[named.index + 1] - first;
  size_t part = 0;
  if (const char selector = named.selector[0]; selector != 0 || parts > 1) {
    part = std::min(kAxes.find(selector), kColors.find(selector));
    require(part < parts && named.selector[1] == 0);
  }
  return {Value::Kind::Register, draft_.registers[first].width, first + part};
}

Value Decoder::read_as_is(const ptx::Operand& given, Type type) {
  switch (given.kind) {
    case Kind::Register: {
      const Value value = register_of(given);
      return given.value == 0 ? value : add(*this, value, constant(given.value));
    }
    case Kind::Special:
      return read_special(*this, static_cast<ptx::Special>(given.index));
    case Kind::Integer:
    case Kind::Float32:
    case Kind::Float64:
      return constant(literal_bits(given, type), width_of(type));
    case Kind::Global:
    case Kind::Local: {
      const Place home = place_of_variable(given);
      return add(*this, home.base, constant(home.offset));
    }
    case Kind::Function: {
      const uint32_t index = kernel_.program().resolve(module(), given.index);
      require(index != ptx::kNone);
      return constant(kernel_.program().address_of(index), Width::Wide);
    }
    default:
      refuse();
  }
}

Value Decoder::read(const ptx::Operand& given, Type type) {
  const Value value = read_as_is(given, type);
  require((value.width == Width::Predicate) == (type == Type::Pred) && (!given.negated || type == Type::Pred));
  return given.negated ? bit_not(*this, value) : resize(*this, value, width_of(type));
}

Value Decoder::extended_source(size_t index, Type type) { return extend(*this, source(index, type), type); }

void Decoder::write(const ptx::Operand& given, Value value, Type type) {
  if (given.is(Kind::Sink)) return;
  require(given.is(Kind::Register));
  const Value target = register_of(given);
  if (type != Type::None && ptx::size_of(function().registers[given.index].type) > ptx::size_of(type)) {
    value = resize(*this, extend(*this, value, type), target.width, ptx::is_signed(type));
  }
  assign(target, value);
}

void Decoder::results(Value first, Value second) {
  if (!operand(0).is(Kind::Pair)) return result(first);
  write(operand(0).elements[0], first);
  write(operand(0).elements[1], second);
}

Place Decoder::place_of_variable(const ptx::Operand& symbol) {
  const ptx::Variable& variable = kernel_.program().resolve(module().variable(function(), symbol));
  if (variable.space == Space::Shared) {
    const std::optional<uint32_t> offset = kernel_.shared_offset(variable);
    if (!offset) refuse();
    return {Space::Shared, constant(*offset, Width::Wide), symbol.value};
  }
  if (symbol.is(Kind::Local)) {
    const LocalPlace& home = local_places_[symbol.index];
    require(variable.space == Space::Local || variable.space == Space::Param);
    return {home.base.is_constant() ? Space::Param : Space::Local, home.base, home.offset + symbol.value};
  }
  const Variable* stored = kernel_.program().storage(variable);
  require(stored != nullptr);
  return {variable.space, constant(stored->address, Width::Wide), symbol.value};
}

Place Decoder::place(const ptx::Operand& address, Space space) {
  require(address.is(Kind::Address) && address.elements.size() == 1);
  const ptx::Operand& base = address.elements[0];
  if (base.is(Kind::Global) || base.is(Kind::Local)) {
    Place home = place_of_variable(base);
    home.offset += address.value;
    return home;
  }
  // The address of a device function's parameter is a local one.
  if (space == Space::Param && !function().is_kernel) space = Space::Local;
  const Value value = read_as_is(base, Type::U64);
  require(value.width != Width::Predicate);
  return {space, value, address.value};
}

}  // namespace cuvet::cpu
