// Branches, calls, the stack, and the ways a thread ends or pauses.
#include "interposer/cpu/executor/memory.h"
#include "interposer/cpu/executor/operations.h"
#include "interposer/cpu/executor/warp.h"

namespace cuvet::cpu {
namespace {

using Kind = ptx::Operand::Kind;

void trap(Decoder& d) {
  d.emit({.run = scalar_handler([](Step step) { throw Fault{Outcome::Trap, step.first_lane(), "trap"}; })});
}

void sleep(Decoder& d) {
  const Handler run = scalar_handler([](Step step) {
    constexpr uint32_t kLongest = 1'000'000;
    step.warp->sleep(std::chrono::nanoseconds(std::min(step.in<uint32_t>(0)[step.first_lane()], kLongest)));
  });
  d.emit({.run = run}, {}, {d.source(0, d.take_type())});
}

void branch_by_index(Decoder& d) {
  Decoder::require(d.take("idx") && d.operand(1).is(Kind::TargetList) && !d.instruction().guard);
  const Value index = d.temporary(Width::Word);
  d.assign(index, d.source(0, Type::U32));
  const std::vector<ptx::Operand>& targets = d.function().target_lists[d.operand(1).index].targets;
  for (size_t i = 0; i < targets.size(); ++i) {
    Decoder::require(targets[i].is(Kind::Label));
    d.branch(targets[i].index, equal(d, index, constant(i)));
  }
  trap(d);
}

Type type_of(const Decoder& d, const ptx::Operand& operand) {
  if (operand.is(Kind::Register)) return d.function().registers[operand.index].type;
  return operand.is(Kind::Float32) ? Type::F32 : Type::B64;
}

void transfer_control(Decoder& d, const ptx::Operand& target) {
  const bool is_undefined =
      target.is(Kind::Function) && d.kernel().program().resolve(d.module(), target.index) == ptx::kNone;
  if (!is_undefined) {
    const Handler pass_stack = vector_handler([](auto set, Step step) {
      write_lanes(set, step.warp->callee_stack().data(), step.in<DeviceAddress>(0), step.lanes);
    });
    d.emit({.run = pass_stack}, {}, {d.stack_top()});
    d.emit({.control = Control::Call}, {}, {d.read(target, Type::U64)});
    return;
  }
  const std::string& name = d.module().functions[target.index].name;
  if (const Handler provided = system_call(name)) {
    d.emit({.run = provided}, {}, {d.stack_top()});
    return;
  }
  const Handler missing = scalar_handler([](Step step) {
    throw Fault{Outcome::Unsupported, step.first_lane(),
                "call " + *reinterpret_cast<const std::string*>(step.op.immediate)};
  });
  d.emit({.run = missing, .immediate = reinterpret_cast<int64_t>(&name)});
}

// A .param variable already lies where the callee looks; a register goes through the same place.
void call(Decoder& d) {
  const ptx::Call parts(d.instruction());
  const std::vector<uint32_t> offsets = d.call_offsets(parts);
  const size_t result_count = parts.results ? parts.results->elements.size() : 0;
  const auto for_registers = [&](const ptx::Operand* list, size_t first, auto visit) {
    for (size_t i = 0; list && i < list->elements.size(); ++i) {
      const ptx::Operand& operand = list->elements[i];
      const Place place{Space::Local, d.stack_top(), offsets[first + i]};
      if (operand.is(Kind::Local)) {
        const Place home = d.place_of_variable(operand);
        Decoder::require(home.base == place.base && home.offset == place.offset);
      } else {
        visit(operand, place);
      }
    }
  };
  for_registers(parts.arguments, result_count, [&](const ptx::Operand& argument, const Place& place) {
    store_value(d, place, d.read(argument, type_of(d, argument)));
  });
  transfer_control(d, *parts.target);
  for_registers(parts.results, 0, [&](const ptx::Operand& result, const Place& place) {
    d.write(result, load_value(d, place, width_of(type_of(d, result))));
  });
}

void allocate_on_stack(Decoder& d) {
  const Type type = d.take_type();
  const uint64_t alignment =
      d.operand_count() > 2 ? std::max<uint64_t>(d.operand(2).value, kCallAlignment) : kCallAlignment;
  const Value begin = align_up(d, d.stack_top(), alignment);
  d.assign(d.stack_top(), align_up(d, add(d, begin, resize(d, d.source(1, type), Width::Wide)), kCallAlignment));
  grow_stack(d, d.stack_top());
  d.result(resize(d, begin, width_of(type)));
}

}  // namespace

void grow_stack(Decoder& d, Value top) {
  const Handler run = vector_handler([](auto set, Step step) {
    LaneArray<uint64_t> tops{};
    set.blend(tops.data(), step.in<uint64_t>(0), tops.data(), step.lanes);
    uint64_t highest = 0;
    for (const uint64_t each : tops) highest = std::max(highest, each);
    if (!step.warp->local().reach(kLocalWindow + highest + step.op.immediate)) {
      throw Fault{Outcome::StackOverflow, step.first_lane(), "stack overflow"};
    }
  });
  d.emit({.run = run, .immediate = d.call_bytes()}, {}, {top});
}

bool decode_control(Decoder& d) {
  if (d.is_one_of({Opcode::Bra, Opcode::Brx, Opcode::Call, Opcode::Ret})) d.take("uni");
  switch (d.opcode()) {
    case Opcode::Bra:
      Decoder::require(d.operand(0).is(Kind::Label));
      d.branch_under_guard(d.operand(0).index);
      return true;
    case Opcode::Brx:
      branch_by_index(d);
      return true;
    case Opcode::Call:
      call(d);
      return true;
    case Opcode::Ret:
    case Opcode::Exit:
      d.end_path(d.opcode() == Opcode::Ret ? Control::Return : Control::Exit);
      return true;
    case Opcode::Trap:
    case Opcode::Brkpt:
      trap(d);
      return true;
    case Opcode::Alloca:
      allocate_on_stack(d);
      return true;
    case Opcode::Stacksave:
      d.result(resize(d, d.stack_top(), width_of(d.take_type())));
      return true;
    case Opcode::Stackrestore:
      d.assign(d.stack_top(), resize(d, d.source(0, d.take_type()), Width::Wide));
      return true;
    case Opcode::Nanosleep:
      sleep(d);
      return true;
    case Opcode::Griddepcontrol:
      // A grid starts only after the one before it has ended.
      d.require_one_of({"launch_dependents", "wait"});
      return true;
    case Opcode::Pmevent:
      d.take("mask");
      return true;
    default:
      return false;
  }
}

}  // namespace cuvet::cpu
