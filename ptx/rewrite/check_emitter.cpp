#include "ptx/rewrite/check_emitter.h"

#include <algorithm>
#include <bit>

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
  return extent.kind != Extent::Kind::None && extent.kind != Extent::Kind::Allocation;
}

uint32_t shape_of(const Check& check) {
  uint32_t shape = static_cast<uint32_t>(check.space) << protocol::kSpaceShift;
  if (check.alignment != Check::Alignment::None) shape |= (check.access.width - 1) << protocol::kAlignmentShift;
  if (check.extent.kind != Extent::Kind::None) shape |= protocol::kChecksBounds;
  if (is_fixed(check.extent)) shape |= protocol::kFixedExtent;
  if (check.has_narrow_offset) shape |= protocol::kNarrowOffset;
  if (!check.tests_value()) return shape;
  if (check.access.type == Type::F32) shape |= protocol::kFloatValue;
  if (size_of(check.access.type) == 8) shape |= protocol::kWideValue;
  return shape | protocol::kTestsValue | check.tested_lane * size_of(check.access.type) << protocol::kLaneShift;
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
  if (check.extent.kind == Extent::Kind::Passed) {
    const PassedArray& array = check.extent.passed;
    Operand pointer = code_.compute(Type::B64, "ld.param.u64", {Operand::address(check.extent.variable)});
    if (check.access.space != Space::Generic) {
      pointer = code_.resize(
          code_.compute(Type::B64, "cvta.to." + std::string(space_name(check.space)) + ".u64", {pointer}), type);
    }
    return {code_.offset(pointer, -array.below),
            code_.compute(Type::B32, "mov.u32", {number(array.below + array.above)})};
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
  const Check& check = *group.check;
  Operand address = address_of(leader, check, group.low);
  // The hardware ignores the high half of a shared, local or constant address.
  if (check.access.space > Space::Global) address = code_.resize(address, Type::B32);
  const Type type = code_.bytes_of(address) == 8 ? Type::B64 : Type::B32;
  const Fixed extent = fixed_extent(check, type);
  const Operand offset =
      check.index && !group.is_hoisted
          ? code_.offset(check.index->value,
                         check.index->constant + leader.operands[check.access.operand].value + group.low)
          : code_.compute(type, "sub." + code_.suffix('s', address), {address, extent.begin});
  const Operand starts =
      code_.compute(Type::B32, "max.s32", {code_.offset(extent.size, 1 - (group.high - group.low)), number(0)});
  code_.emit("setp.lt.and." + code_.suffix('u', address), {valid, offset, code_.resize(starts, type), valid},
             leader.guard);
}

bool CheckEmitter::has_room_for(const Limit& limit) const {
  return limits_.size() < kMaxLimits / 2 || std::find(limits_.begin(), limits_.end(), limit) != limits_.end();
}

std::pair<Operand, Operand> CheckEmitter::load_limit(const Limit& limit) {
  if (limits_.empty()) {
    function_.parameters.push_back(function_.variables.size());
    function_.variables.push_back(
        {.name = "__cuvet_limits", .space = Space::Param, .align = alignof(protocol::Bounds)});
  }
  const size_t index = std::find(limits_.begin(), limits_.end(), limit) - limits_.begin();
  if (index == limits_.size()) limits_.push_back(limit);
  const Operand parameter = Operand::named(Kind::Local, function_.parameters.back());
  function_.variables[parameter.index].dimensions = {limits_.size() * sizeof(protocol::Bounds)};
  const auto load = [&](size_t offset) {
    return code_.compute(Type::B64, "ld.param.u64",
                         {Operand::address(parameter, index * sizeof(protocol::Bounds) + offset)});
  };
  return {load(offsetof(protocol::Bounds, begin)), load(offsetof(protocol::Bounds, end))};
}

// Limit::apply, in the kernel, for a scale that is a power of two.
std::pair<Operand, Operand> CheckEmitter::compute_limit(const Extent& extent, const Limit& limit) {
  for (const Computed& computed : computed_) {
    if (computed.origin == extent.origin.index && computed.limit == limit) return computed.range;
  }
  const auto steps_within = [&](const Operand& to, const Operand& from, int64_t more) {
    const Operand bytes = code_.offset(code_.compute(Type::B64, "sub.s64", {to, from}), more);
    return code_.compute(Type::B64, "shr.s64", {bytes, number(std::countr_zero(limit.scale))});
  };
  const auto clamped = [&](const Operand& value) {
    const Operand raised = code_.compute(Type::B64, "max.s64", {value, number(limit.is_signed ? INT32_MIN : 0)});
    return code_.compute(Type::B64, "min.s64", {raised, number(INT32_MAX)});
  };
  const Operand first = clamped(steps_within(extent.begin, extent.origin, limit.scale - 1 - limit.low));
  const Operand past = clamped(steps_within(extent.end, extent.origin, limit.scale - limit.high));
  const Operand excess = code_.compute(Type::B64, "and.b64", {extent.origin, number(limit.alignment - 1)});
  const Operand has_room = code_.compute(Type::Pred, "setp.eq.u64", {excess, number(0)});
  code_.emit("setp.lt.and.s64", {has_room, first, past, has_room});
  const Operand count = code_.resize(code_.compute(Type::B64, "sub.s64", {past, first}), Type::B32);
  computed_.push_back(
      {extent.origin.index,
       limit,
       {code_.resize(first, Type::B32), code_.compute(Type::B32, "selp.b32", {count, number(0), has_room})}});
  return computed_.back().range;
}

void CheckEmitter::pass(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Label) computed_.clear();
  for_each_written(instruction, [&](uint32_t reg) {
    std::erase_if(computed_, [&](const Computed& each) { return each.origin == reg; });
  });
}

// The constants go on the side of the bounds, which a loop does not change.
void CheckEmitter::test_allocation(const Instruction& leader, const Group& group, const Operand& valid) {
  const Check& check = *group.check;
  const int64_t displacement = leader.operands[check.access.operand].value;
  const Limit limit{.argument_offset = check.extent.argument_offset.value_or(0),
                    .alignment = check.alignment == Check::Alignment::OfOrigin ? check.access.width : 1,
                    .low = displacement + group.low,
                    .high = displacement + group.high,
                    .is_written = group.counts_on_written};
  if (check.index && !group.is_hoisted && test_index(leader, group, limit, valid)) return;
  std::pair range(check.extent.begin, check.extent.end);
  if (check.extent.argument_offset && has_room_for(limit)) {
    range = load_limit(limit);
  } else {
    if (check.extent.argument_offset)
      range = load_limit({.argument_offset = limit.argument_offset, .is_written = limit.is_written});
    if (limit.alignment != 1) test_alignment(leader, check, valid);
    range = {code_.offset(range.first, -limit.low), code_.offset(range.second, -limit.high)};
  }
  const Operand base = code_.resize(address_of(leader, check, -displacement), Type::B64);
  code_.emit("setp.ge.and.s64", {valid, base, range.first, valid}, leader.guard);
  code_.emit("setp.le.and.s64", {valid, base, range.second, valid}, leader.guard);
}

bool CheckEmitter::test_index(const Instruction& leader, const Group& group, Limit limit, const Operand& valid) {
  const Check& check = *group.check;
  limit.low += check.index->constant;
  limit.high += check.index->constant;
  limit.scale = check.index->scale;
  limit.is_signed = check.index->is_signed;
  const bool is_given = check.extent.argument_offset.has_value();
  if (is_given ? !has_room_for(limit) : !group.has_many_peers || !std::has_single_bit(limit.scale)) return false;
  const auto [first, count] = is_given ? load_limit(limit) : compute_limit(check.extent, limit);
  const Operand steps = code_.compute(Type::B32, "sub.s32", {check.index->value, code_.resize(first, Type::B32)});
  code_.emit("setp.lt.and.u32", {valid, steps, code_.resize(count, Type::B32), valid}, leader.guard);
  return true;
}

void CheckEmitter::test_alignment(const Instruction& leader, const Check& check, const Operand& valid) {
  const int64_t whole_widths = leader.operands[check.access.operand].value & -int64_t{check.access.width};
  const Operand address =
      check.alignment == Check::Alignment::OfOrigin ? check.extent.origin : address_of(leader, check, -whole_widths);
  const Operand excess =
      code_.compute(Type::B32, "and.b32", {code_.resize(address, Type::B32), number(check.access.width - 1)});
  code_.emit("setp.eq.and.u32", {valid, excess, number(0), valid}, leader.guard);
}

void CheckEmitter::test_addresses(const Instruction& leader, const Group& group, const Operand& valid) {
  const Check& check = *group.check;
  if (check.alignment == Check::Alignment::OfAddress) test_alignment(leader, check, valid);
  if (is_fixed(check.extent)) test_fixed(leader, group, valid);
  if (check.extent.kind == Extent::Kind::Allocation) test_allocation(leader, group, valid);
}

// Its results are set first, even if to nothing, or ptxas would keep their old values alive round any loop.
void CheckEmitter::run_if(const Instruction& instruction, const Operand& allowed, bool else_zero) {
  std::vector<uint32_t> inputs;
  for_each_read(instruction, [&](uint32_t reg) { inputs.push_back(reg); });
  for_each_written(instruction, [&](uint32_t reg) {
    const Register declared = function_.registers[reg];
    if (std::find(inputs.begin(), inputs.end(), reg) != inputs.end()) {
      if (else_zero) code_.move(Operand::reg(reg), number(0), unless(allowed));
    } else if (declared.lanes == 1) {
      code_.move(Operand::reg(reg), else_zero ? number(0) : code_.fresh(declared.type), instruction.guard);
    }
  });
  Instruction guarded = instruction;
  guarded.guard = code_.both(instruction.guard, allowed);
  code_.append(std::move(guarded));
}

Operand CheckEmitter::is_early_block() {
  constexpr int64_t kEarlyBlocks = 32;
  const Operand x = code_.compute(Type::B32, "mov.u32", {Operand::special(Special::CtaidX)});
  const Operand y = code_.compute(Type::B32, "mov.u32", {Operand::special(Special::CtaidY)});
  return code_.compute(Type::Pred, "setp.lt.u32", {code_.compute(Type::B32, "or.b32", {x, y}), number(kEarlyBlocks)});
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
    word = code_.compute(Type::B32, "mov.b32", {number(0)});
    code_.emit(load_word(check), {word, instruction.operands[check.access.operand]},
               check.samples_value ? code_.both(guard, is_early_block()) : guard);
  } else {
    // The load may overwrite its own address.
    const Operand address = bytes == 1 ? address_of(instruction, check, check.tested_lane) : Operand{};
    const Operand aligned =
        bytes == 1 ? code_.compute(Type::B64, "and.b64", {code_.resize(address, Type::B64), number(-4)}) : Operand{};
    run_if(instruction, valid);
    word = low_bits(loaded_lane(instruction, check.tested_lane), bytes);
    if (bytes == 1) {
      const Operand matches = code_.compute(Type::Pred, "setp.eq.b32", {word, pattern(1)});
      code_.emit(load_word(check), {word, Operand::address(aligned)}, code_.both(guard, matches));
    }
  }
  const bool is_half = bytes == 2 && check.access.kind != MemoryAccess::Kind::Atomic;
  code_.emit("setp.ne.and.b32", {written, word, pattern(is_half ? 2 : 4), written}, instruction.guard);
}

// The operand of a short cp.async is the number of bytes to read, or a predicate that says to read none.
Operand CheckEmitter::bytes_read(const Instruction& copy, uint32_t width) {
  const Operand& given = copy.operands[3];
  if (!given.is(Kind::Register) || function_.registers[given.index].type != Type::Pred) {
    return code_.compute(Type::B32, "min.u32", {given, number(width)});
  }
  return code_.compute(
      Type::B32, "selp.b32",
      {number(given.negated ? width : 0), number(given.negated ? 0 : width), Operand::reg(given.index)});
}

// A register with the slow path's protocol::Decision.
Operand CheckEmitter::decide(const Instruction& instruction, const Check& check) {
  Guard guard = instruction.guard;
  Operand shape = number(shape_of(check) | check.access.width);
  if (check.access.may_be_shorter) {
    const Operand width = bytes_read(instruction, check.access.width);
    guard = code_.both(guard, code_.compute(Type::Pred, "setp.ne.u32", {width, number(0)}));
    shape = code_.compute(Type::B32, "or.b32", {width, number(shape_of(check))});
  }
  const int64_t displacement = static_cast<int32_t>(instruction.operands[check.access.operand].value);
  const Operand base = code_.resize(address_of(instruction, check, -displacement), Type::B64);
  Operand origin = check.extent.kind == Extent::Kind::Allocation ? check.extent.origin : base;
  Operand size = number(0);
  if (is_fixed(check.extent)) {
    const Fixed extent = fixed_extent(check, Type::B64);
    origin = extent.begin;
    size = extent.size;
  } else if (check.space == Space::Generic) {
    size = support_.shared_end(code_);
  }
  Operand decision = code_.fresh(Type::B32);
  if (guard) code_.move(decision, number(protocol::kGoAhead));
  code_.emit("call",
             {Operand::group(Kind::List, {decision}), support_.decide(),
              Operand::group(Kind::List, {base, origin, number(displacement), size, number(check.site), shape})},
             guard);
  return decision;
}

// A dropped load yields zero. So does an uninitialised one, as it often would without cuvet: the pattern would make a
// poor count or index.
void CheckEmitter::run_carefully(const Instruction& instruction, const std::vector<Check>& checks) {
  Operand decision = decide(instruction, checks[0]);
  if (checks.size() > 1) decision = code_.compute(Type::B32, "min.u32", {decision, decide(instruction, checks[1])});
  run_if(instruction, code_.compute(Type::Pred, "setp.ne.u32", {decision, number(protocol::kDrop)}), true);
  if (checks[0].tests_value() && checks[0].access.kind == MemoryAccess::Kind::Read) {
    const Operand is_unwritten = code_.compute(Type::Pred, "setp.eq.u32", {decision, number(protocol::kYieldZero)});
    code_.move(loaded_lane(instruction, checks[0].tested_lane), number(0), when(is_unwritten));
  }
}

}  // namespace cuvet::ptx
