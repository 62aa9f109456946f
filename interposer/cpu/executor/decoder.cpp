#include "interposer/cpu/executor/decoder.h"

#include <algorithm>
#include <utility>

#include "interposer/cpu/executor/memory.h"
#include "interposer/cpu/executor/operations.h"
#include "interposer/cpu/executor/warp.h"

namespace cuvet::cpu {
namespace {

using ptx::kNone;
using Kind = ptx::Operand::Kind;

struct Refusal {};

using Sources = std::array<Value, std::tuple_size_v<decltype(Operation::sources)>>;

constexpr Value kTrue = constant(kAllLanes, Width::Predicate);

// Runs an op on constants, in a frame made for the purpose.
uint64_t fold(Op op, const Sources& sources) {
  std::array<LaneArray<uint64_t>, 1 + std::tuple_size_v<Sources>> slots{};
  auto* const frame = reinterpret_cast<std::byte*>(slots.data() + slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    op.slots[i] = reinterpret_cast<std::byte*>(&slots[i]) - frame;
    if (i != 0) fill_slot(frame + op.slots[i], sources[i - 1]);
  }
  op.run(op, frame, kAllLanes, nullptr);
  return slots[0][0];
}

Handler unsupported() {
  return scalar_handler([](Step step) { throw Fault{Outcome::Unsupported, step.first_lane()}; });
}

// A larger variable cannot fit any stack; the limit keeps offsets from wrapping.
uint32_t local_size(const ptx::Variable& variable) {
  return std::min<uint64_t>(variable.size(), LocalMemory::kMaxStackBytes + 1);
}

std::vector<const ptx::Operand*> results_and_arguments(const ptx::Call& call) {
  std::vector<const ptx::Operand*> all;
  for (const ptx::Operand* list : {call.results, call.arguments}) {
    if (!list) continue;
    for (const ptx::Operand& operand : list->elements) all.push_back(&operand);
  }
  return all;
}

}  // namespace

Width width_of(Type type) {
  if (type == Type::Pred) return Width::Predicate;
  return ptx::size_of(type) >= 8 ? Width::Wide : Width::Word;
}

Decoder::Decoder(const KernelCode& kernel, Definition definition)
    : kernel_(kernel), definition_(definition), local_places_(function().variables.size()) {
  draft_.blocks.resize(1 + function().labels.size());
  for (const ptx::Register& declared : function().registers) {
    first_register_.push_back(draft_.registers.size());
    for (uint32_t part = 0; part < (declared.type == Type::B128 ? 2 : declared.lanes); ++part) {
      new_register(width_of(declared.type), false);
    }
  }
  first_register_.push_back(draft_.registers.size());
  carry_ = new_register(Width::Word, false);
  stack_top_ = new_register(Width::Wide, false);
}

Draft Decoder::decode() {
  try {
    lay_out_calls();
    enter_function();
    for (const ptx::Instruction& instruction : function().body) decode_instruction(instruction);
    instruction_ = nullptr;
    guard_ = {};
    guard_is_negated_ = false;
    end_path(Control::Return);
  } catch (const Refusal&) {
    const Handler fail = scalar_handler([](Step step) {
      throw Fault{Outcome::Unsupported, step.first_lane(), "a function's parameters"};
    });
    draft_.blocks = {{.ops = {{.op = {.run = fail}}}}};
  }
  return std::move(draft_);
}

std::vector<uint32_t> Decoder::call_offsets(const ptx::Call& call) const {
  std::vector<uint32_t> offsets{0};
  for (const ptx::Operand* operand : results_and_arguments(call)) {
    const uint32_t size = operand->is(Kind::Local) ? local_size(function().variables[operand->index]) : 1;
    offsets.push_back(offsets.back() + round_up(size, kCallAlignment));
  }
  return offsets;
}

// A call's .param variables are the callee's own, so passing them costs nothing.
void Decoder::lay_out_calls() {
  for (const ptx::Instruction& instruction : function().body) {
    if (instruction.opcode != Opcode::Call) continue;
    const ptx::Call call(instruction);
    const std::vector<uint32_t> offsets = call_offsets(call);
    const std::vector<const ptx::Operand*> operands = results_and_arguments(call);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]->is(Kind::Local)) local_places_[operands[i]->index] = {stack_top_, offsets[i]};
    }
    call_bytes_ = std::max({call_bytes_, offsets.back(), kCallAlignment});
  }
}

void Decoder::enter_function() {
  const ptx::Function& self = function();
  Value base = constant(LocalMemory::kStackBegin - kLocalWindow, Width::Wide);
  uint64_t end = 0;
  if (self.is_kernel) {
    const std::vector<uint32_t> offsets = self.parameter_offsets();
    for (size_t i = 0; i < self.parameters.size(); ++i)
      local_places_[self.parameters[i]] = {constant(0, Width::Wide), offsets[i]};
  } else {
    base = new_register(Width::Wide, false);
    const Handler read_base = vector_handler([](auto set, Step step) {
      write_lanes(set, step.out<DeviceAddress>(0), step.warp->callee_stack().data(), step.lanes);
    });
    emit({.run = read_base}, {base}).is_pure = true;
    for (const std::vector<uint32_t>* passed : {&self.results, &self.parameters}) {
      for (const uint32_t index : *passed) {
        local_places_[index] = {base, static_cast<uint32_t>(end)};
        end += round_up(local_size(self.variables[index]), kCallAlignment);
      }
    }
  }

  const Value locals = new_register(Width::Wide, false);
  uint64_t alignment = kCallAlignment, bytes = 0;
  for (size_t index = 0; index < self.variables.size(); ++index) {
    const ptx::Variable& variable = self.variables[index];
    if (variable.space == Space::Shared || local_places_[index].base != Value{}) continue;
    alignment = std::max<uint64_t>(alignment, variable.alignment());
    bytes = round_up(bytes, variable.alignment());
    local_places_[index] = {locals, static_cast<uint32_t>(bytes)};
    bytes += local_size(variable);
  }
  assign(locals, align_up(*this, add(*this, base, constant(end)), alignment));
  assign(stack_top_, add(*this, locals, constant(round_up(bytes, kCallAlignment))));
  if (!self.is_kernel || bytes + call_bytes_ != 0) grow_stack(*this, stack_top_);
  move_register_parameters(self.parameters, true);
}

void Decoder::move_register_parameters(const std::vector<uint32_t>& variables, bool to_registers) {
  for (const uint32_t index : variables) {
    const ptx::Variable& variable = function().variables[index];
    if (variable.space != Space::Reg || variable.reg == kNone) continue;
    const Value value = register_of(ptx::Operand::reg(variable.reg));
    const Place home{Space::Local, local_places_[index].base, local_places_[index].offset};
    if (to_registers) {
      assign(value, load_value(*this, home, value.width));
    } else {
      store_value(*this, home, value);
    }
  }
}

void Decoder::decode_instruction(const ptx::Instruction& instruction) {
  if (instruction.opcode == Opcode::Pragma) return;
  if (instruction.opcode == Opcode::Label) return continue_in(instruction.operands[0].index + 1);
  instruction_ = &instruction;
  modifiers_ = instruction.modifiers();
  is_counted_ = false;
  set_guard();
  const uint32_t block = block_;
  const size_t start = draft_.blocks[block].ops.size();
  try {
    dispatch();
    require(modifiers_.empty());
  } catch (const Refusal&) {
    block_ = block;
    draft_.blocks[block].ops.resize(start);
    draft_.blocks[block].taken = draft_.blocks[block].next = kNone;
    emit({.run = unsupported()});
  }
}

void Decoder::set_guard() {
  const ptx::Guard guard = instruction_->guard;
  guard_ = {};
  guard_is_negated_ = false;
  if (!guard) return;
  Value predicate = register_of(ptx::Operand::reg(guard.predicate));
  // The first of two results must not change which lanes get the second.
  if (operand_count() != 0 && operand(0).is(Kind::Pair)) {
    const Value before = temporary(predicate.width);
    assign(before, predicate);
    predicate = before;
  }
  guard_ = predicate;
  guard_is_negated_ = guard.negated;
}

void Decoder::dispatch() {
  require(decode_move(*this) || decode_memory(*this) || decode_float(*this) || decode_integer(*this) ||
          decode_comparison(*this) || decode_bits(*this) || decode_conversion(*this) || decode_control(*this) ||
          decode_collective(*this) || decode_atomic(*this) || decode_async(*this) || decode_image(*this));
}

bool Decoder::is_one_of(std::initializer_list<Opcode> opcodes) const {
  return std::find(opcodes.begin(), opcodes.end(), opcode()) != opcodes.end();
}

void Decoder::refuse() { throw Refusal{}; }

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<unsigned> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (take(choice)) return &choice - choices.begin();
  }
  return std::nullopt;
}

unsigned Decoder::require_one_of(std::initializer_list<std::string_view> choices) {
  if (const std::optional<unsigned> taken = take_one_of(choices)) return *taken;
  refuse();
}

void Decoder::take_all_with_prefix(std::string_view prefix) {
  std::erase_if(modifiers_, [&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const Type type = ptx::type_named(modifier); type != Type::None && take(modifier)) return type;
  }
  refuse();
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    if (const Space space = ptx::space_named(modifier); space != Space::Generic && take(modifier)) return space;
  }
  return Space::Generic;
}

unsigned Decoder::take_vector_size() {
  const std::optional<unsigned> size = take_one_of({"v2", "v4", "v8"});
  return size ? 2 << *size : 1;
}

Value Decoder::new_register(Width width, bool is_temporary) {
  // Of push_back here, GCC 13 gives a false -Wstringop-overflow.
  draft_.registers.emplace_back() = {width, is_temporary};
  return {Value::Kind::Register, width, draft_.registers.size() - 1};
}

Value Decoder::apply(const Operation& operation, std::initializer_list<Value> sources) {
  Sources values;
  std::copy(sources.begin(), sources.end(), values.begin());
  bool is_constant = operation.is_foldable;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (values[i].is_constant()) values[i] = constant(values[i].bits, operation.sources[i]);
    require(values[i].width == operation.sources[i]);
    is_constant &= values[i].is_constant();
  }
  if (operation.is_comparison) values[kAlsoSlot - 1] = kTrue;
  const Op op{.run = operation.run, .inner = operation.inner, .immediate = operation.immediate};
  if (is_constant) return constant(fold(op, values), operation.result);
  const Value value = temporary(operation.result);
  emit(op, std::span(&value, 1), values).is_pure = true;
  return value;
}

Value Decoder::limit_to(Value predicate, Value also) {
  std::vector<DraftOp>& ops = draft_.blocks[block_].ops;
  if (ops.empty() || ops.back().values[0] != predicate || ops.back().values[kAlsoSlot] != kTrue)
    return bit_and(*this, predicate, also);
  ops.back().values[kAlsoSlot] = also;
  return predicate;
}

DraftOp& Decoder::emit(Op op, std::span<const Value> results, std::span<const Value> sources) {
  require(results.size() + sources.size() <= kMaxSlots);
  op.instructions = !std::exchange(is_counted_, true);
  op.guard_flip = guard_is_negated_ ? -1 : 0;
  DraftOp draft{.op = op, .guard = guard_, .results = static_cast<uint8_t>(results.size()), .source = instruction_};
  std::copy(sources.begin(), sources.end(), std::copy(results.begin(), results.end(), draft.values.begin()));
  return draft_.blocks[block_].ops.emplace_back(draft);
}

void Decoder::assign(Value target, Value value) {
  if (value.is_constant()) value = constant(value.bits, target.width);
  require(value.width == target.width);
  DraftOp& op = emit({.run = copy_handler(target.width)}, {target}, {value});
  op.is_pure = op.is_copy = true;
}

void Decoder::continue_in(uint32_t block) {
  draft_.blocks[block_].next = block;
  block_ = block;
}

void Decoder::start_block(bool is_reached) {
  if (is_reached) draft_.blocks[block_].next = draft_.blocks.size();
  block_ = draft_.blocks.size();
  draft_.blocks.emplace_back();
}

void Decoder::branch(uint32_t label, Value condition, bool negated) {
  if (condition.is_register()) {
    DraftOp& op = emit({.control = Control::Branch});
    op.guard = condition;
    op.op.guard_flip = negated ? -1 : 0;
    draft_.blocks[block_].taken = label + 1;
  } else {
    draft_.blocks[block_].next = label + 1;
  }
  start_block(condition.is_register());
}

void Decoder::end_path(Control control) {
  if (control == Control::Return) move_register_parameters(function().results, false);
  emit({.control = control});
  if (!guard_.is_register()) start_block(false);
}

}  // namespace cuvet::cpu
