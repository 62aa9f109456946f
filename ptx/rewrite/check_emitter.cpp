#include "ptx/rewrite/check_emitter.h"

#include "ptx/rewrite/protocol.h"
#include "ptx/rewrite/value_uses.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

Operand number(int64_t value) { return Operand::integer(value); }

// What a load of `bytes` bytes from the start of a filled word gives, within 32 bits.
Operand pattern(uint32_t bytes) {
  return number(bytes >= 4 ? protocol::kPattern : protocol::kPattern & ((1U << bytes * 8) - 1));
}

std::string load_word(const Check& check) { return check.access.space == Space::Global ? "ld.global.u32" : "ld.u32"; }

bool is_fixed(const Extent& extent) {
  return extent.kind == Extent::Kind::Variable || extent.kind == Extent::Kind::SharedMemory;
}

uint32_t shape_of(const Check& check) {
  uint32_t shape = static_cast<uint32_t>(check.space) << protocol::kSpaceShift;
  if (check.alignment != Check::Alignment::None) shape |= (check.access.width - 1) << protocol::kAlignmentShift;
  if (check.extent.kind != Extent::Kind::None) shape |= protocol::kChecksBounds;
  if (is_fixed(check.extent)) shape |= protocol::kFixedExtent;
  if (check.has_narrow_offset) shape |= protocol::kNarrowOffset;
  return shape;
}

Operand value_shape(const Check& check) {
  const uint32_t is_float = check.access.type == Type::F32 ? uint32_t{protocol::kFloatValue} : 0;
  return number(protocol::kUninitialized | is_float | size_of(check.access.type));
}

}  // namespace

Operand CheckEmitter::address_of(const Instruction& instruction, const Check& check, int64_t constant) {
  const Operand& address = instruction.operands[check.access.operand];
  Operand value = code_.address(address, constant);
  // A generic access that names a variable means its generic address.
  const bool is_named = address.elements[0].is(Kind::Global) || address.elements[0].is(Kind::Local);
  if (!is_named || check.access.space != Space::Generic) return value;
  const Space space = module_.variable(function_, address.elements[0]).space;
  return code_.compute(Type::B64, "cvta." + std::string(space_name(space)) + ".u64", {value});
}

CheckEmitter::Fixed CheckEmitter::fixed_extent(const Check& check, Type type) {
  if (check.extent.kind == Extent::Kind::SharedMemory) {
    return {code_.compute(type, type == Type::B64 ? "mov.u64" : "mov.u32", {number(0)}), support_.shared_end(code_)};
  }
  const Variable& variable = module_.variable(function_, check.extent.variable);
  const Operand size =
      variable.is_dynamic_shared() ? Operand::special(Special::DynamicSmemSize) : number(variable.size());
  Operand begin = code_.compute(type, type == Type::B64 ? "mov.u64" : "mov.u32", {check.extent.variable});
  if (check.access.space == Space::Generic) {
    begin = code_.compute(Type::B64, "cvta." + std::string(space_name(check.space)) + ".u64", {begin});
  }
  return {begin, code_.compute(Type::B32, "mov.u32", {size})};
}

void CheckEmitter::test_fixed(const Instruction& leader, const Group& group, const Operand& valid) {
  Operand address = address_of(leader, *group.check, group.low);
  // The hardware ignores the high half of a shared, local or constant address.
  if (group.check->access.space > Space::Global) address = code_.resize(address, Type::B32);
  const Type type = code_.bytes_of(address) == 8 ? Type::B64 : Type::B32;
  const Fixed extent = fixed_extent(*group.check, type);
  const Operand offset = code_.compute(type, "sub." + code_.suffix('s', address), {address, extent.begin});
  const Operand starts =
      code_.compute(Type::B32, "max.s32", {code_.offset(extent.size, 1 - (group.high - group.low)), number(0)});
  code_.emit("setp.lt.and." + code_.suffix('u', address), {valid, offset, code_.resize(starts, type), valid},
             leader.guard);
}

// The constants go on the side of the bounds, which a loop does not change.
void CheckEmitter::test_allocation(const Instruction& leader, const Group& group, const Operand& valid) {
  const Check& check = *group.check;
  const int64_t displacement = leader.operands[check.access.operand].value;
  const Operand base = code_.resize(address_of(leader, check, -displacement), Type::B64);
  const Operand first = code_.offset(check.extent.begin, -displacement - group.low);
  const Operand last = code_.offset(check.extent.end, -displacement - group.high);
  code_.emit("setp.ge.and.s64", {valid, base, first, valid}, leader.guard);
  code_.emit("setp.le.and.s64", {valid, base, last, valid}, leader.guard);
}

void CheckEmitter::test_addresses(const Instruction& leader, const Group& group, const Operand& valid) {
  const Check& check = *group.check;
  if (check.alignment != Check::Alignment::None) {
    const bool of_origin = check.alignment == Check::Alignment::OfOrigin;
    const int64_t whole_widths = leader.operands[check.access.operand].value & -int64_t{check.access.width};
    const Operand address = of_origin ? check.extent.origin : address_of(leader, check, -whole_widths);
    const Operand excess =
        code_.compute(Type::B32, "and.b32", {code_.resize(address, Type::B32), number(check.access.width - 1)});
    code_.emit("setp.eq.and.u32", {valid, excess, number(0), valid}, leader.guard);
  }
  if (is_fixed(check.extent)) test_fixed(leader, group, valid);
  if (check.extent.kind == Extent::Kind::Allocation) test_allocation(leader, group, valid);
}

// Of a wider value the low word, since padding comes last.
Operand CheckEmitter::low_bits(const Operand& value, uint32_t bytes) {
  Operand word = code_.resize(value, Type::B32);
  return bytes >= 4 ? word : code_.compute(Type::B32, "and.b32", {word, number((1 << bytes * 8) - 1)});
}

void CheckEmitter::load_and_test(const Instruction& instruction, const Check& check, const Operand& valid,
                                 const Operand& written) {
  const Guard guard = code_.both(instruction.guard, valid);
  const uint32_t bytes = size_of(check.access.type);
  Operand word;
  if (check.access.kind == MemoryAccess::Kind::Atomic) {
    word = code_.fresh(Type::B32);
    code_.emit(load_word(check), {word, instruction.operands[check.access.operand]}, guard);
  } else {
    // The load may overwrite its own address.
    const Operand address = bytes == 1 ? address_of(instruction, check, check.tested_lane) : Operand{};
    const Operand aligned =
        bytes == 1 ? code_.compute(Type::B64, "and.b64", {code_.resize(address, Type::B64), number(-4)}) : Operand{};
    Instruction load = instruction;
    load.guard = guard;
    code_.append(std::move(load));
    word = low_bits(loaded_lane(instruction, check.tested_lane), bytes);
    if (bytes == 1) {
      const Operand matches = code_.compute(Type::Pred, "setp.eq.b32", {word, pattern(1)});
      code_.emit(load_word(check), {word, Operand::address(aligned)}, code_.both(guard, matches));
    }
  }
  const bool is_half = bytes == 2 && check.access.kind != MemoryAccess::Kind::Atomic;
  code_.emit("setp.ne.and.b32", {written, word, pattern(is_half ? 2 : 4), written}, instruction.guard);
}

// A predicate that is false if the slow path objects.
Operand CheckEmitter::decide(const Check& check, const Operand& address, const Operand& shape, Guard guard) {
  Operand origin = check.extent.kind == Extent::Kind::Allocation ? check.extent.origin : address;
  Operand size = number(0);
  if (is_fixed(check.extent)) {
    const Fixed extent = fixed_extent(check, Type::B64);
    origin = extent.begin;
    size = extent.size;
  } else if (check.space == Space::Generic) {
    size = support_.shared_end(code_);
  }
  const Operand allowed = code_.fresh(Type::B32);
  if (guard) code_.move(allowed, number(1));
  code_.emit("call",
             {Operand::group(Kind::List, {allowed}), support_.decide(),
              Operand::group(Kind::List, {address, origin, size, number(check.site), shape})},
             guard);
  return code_.compute(Type::Pred, "setp.ne.u32", {allowed, number(0)});
}

Operand CheckEmitter::decide_address(const Instruction& instruction, const Check& check) {
  Operand address = address_of(instruction, check);
  // Sign-extended, so that an index before the start of shared memory is negative.
  if (code_.bytes_of(address) == 4) address = code_.compute(Type::B64, "cvt.s64.s32", {address});
  if (!check.access.may_be_shorter) {
    return decide(check, address, number(shape_of(check) | check.access.width), instruction.guard);
  }
  // The operand is the number of bytes to read, or a predicate that says to read none.
  Operand width = instruction.operands[3];
  if (width.is(Kind::Register) && function_.registers[width.index].type == Type::Pred) {
    const Operand none = number(0);
    const Operand all = number(check.access.width);
    width = code_.compute(Type::B32, "selp.b32",
                          {width.negated ? all : none, width.negated ? none : all, Operand::reg(width.index)});
  }
  width = code_.compute(Type::B32, "min.u32", {width, number(check.access.width)});
  const Guard reads = code_.both(instruction.guard, code_.compute(Type::Pred, "setp.ne.u32", {width, number(0)}));
  return decide(check, address, code_.compute(Type::B32, "or.b32", {width, number(shape_of(check))}), reads);
}

void CheckEmitter::run_carefully(const Instruction& instruction, const std::vector<Check>& checks) {
  Instruction access = instruction;
  Operand allowed;
  for (const Check& check : checks) {
    if (!check.tests_address()) continue;
    allowed = decide_address(instruction, check);
    access.guard = code_.both(access.guard, allowed);
  }
  const Guard guard = access.guard;
  const Check& check = checks.back();
  Operand is_written;
  if (check.tests_value()) {
    const Operand address = address_of(instruction, check, check.tested_lane * size_of(check.access.type));
    is_written = decide(check, code_.resize(address, Type::B64), value_shape(check), guard);
  }
  code_.append(std::move(access));

  // A dropped load yields zero. So does an uninitialised one, as it often would without cuvet: the pattern would make
  // a poor count or index.
  if (check.tests_address()) {
    for_each_written(instruction, [&](uint32_t reg) { code_.move(Operand::reg(reg), number(0), unless(allowed)); });
  }
  if (check.tests_value() && check.access.kind == MemoryAccess::Kind::Read) {
    code_.move(loaded_lane(instruction, check.tested_lane), number(0), unless(is_written));
  }
}

}  // namespace cuvet::ptx
