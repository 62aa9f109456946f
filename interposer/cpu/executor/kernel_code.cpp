#include <algorithm>
#include <unordered_set>
#include <utility>

#include "interposer/cpu/executor/decoder.h"
#include "interposer/cpu/executor/program.h"

namespace cuvet::cpu {
namespace {

using Kind = ptx::Operand::Kind;

// Finds the shared variables of every function that a kernel can reach.
class SharedVariables {
 public:
  SharedVariables(const LinkedProgram& program, uint32_t entry)
      : program_(program), is_reached_(program.functions().size()) {
    for (reach(entry); !pending_.empty();) {
      const Definition definition = program.functions()[pending_.back()];
      pending_.pop_back();
      for (const ptx::Instruction& instruction : definition.function->body) scan(definition, instruction);
    }
  }

  const std::vector<const ptx::Variable*>& found() const { return found_; }

 private:
  void reach(uint32_t function) {
    if (function == ptx::kNone || is_reached_[function]) return;
    is_reached_[function] = true;
    pending_.push_back(function);
  }

  void scan(Definition definition, const ptx::Instruction& instruction) {
    for (const ptx::Operand& operand : instruction.operands) {
      scan(definition, operand);
      const bool calls_pointer = instruction.opcode == ptx::Opcode::Call && operand.is(Kind::Register);
      if (calls_pointer && !std::exchange(has_indirect_call_, true)) reach_pointed_to();
    }
  }

  void scan(Definition definition, const ptx::Operand& operand) {
    for (const ptx::Operand& element : operand.elements) scan(definition, element);
    if (operand.is(Kind::Function)) reach_unless_kernel(program_.resolve(*definition.module, operand.index));
    if (!operand.is(Kind::Global) && !operand.is(Kind::Local)) return;
    const ptx::Variable& variable = program_.resolve(definition.module->variable(*definition.function, operand));
    if (variable.space == ptx::Space::Shared && seen_.insert(&variable).second) found_.push_back(&variable);
  }

  void reach_unless_kernel(uint32_t function) {
    if (function != ptx::kNone && !program_.functions()[function].function->is_kernel) reach(function);
  }

  // Any kernel may have taken the address that this one calls.
  void reach_pointed_to() {
    for (const uint32_t function : program_.functions_in_initializers()) reach_unless_kernel(function);
    for (const Definition& definition : program_.functions()) {
      for (const ptx::Instruction& instruction : definition.function->body) {
        if (instruction.opcode == ptx::Opcode::Call) continue;
        for (const ptx::Operand& operand : instruction.operands) {
          if (operand.is(Kind::Function)) reach_unless_kernel(program_.resolve(*definition.module, operand.index));
        }
      }
    }
  }

  const LinkedProgram& program_;
  std::vector<bool> is_reached_;
  std::vector<uint32_t> pending_;
  bool has_indirect_call_ = false;
  std::unordered_set<const ptx::Variable*> seen_;
  std::vector<const ptx::Variable*> found_;
};

Dim3 shape_of(const ptx::Directive& directive) {
  const auto extent = [&](size_t axis) { return axis < directive.values.size() ? directive.values[axis] : 1; };
  return {extent(0), extent(1), extent(2)};
}

}  // namespace

KernelCode::KernelCode(const LinkedProgram& program, uint32_t entry)
    : program_(program), entry_(entry), routines_(program.functions().size()) {
  const ptx::Function& function = *program.functions()[entry].function;
  const std::vector<uint32_t> offsets = function.parameter_offsets();
  kernel_ = {.name = function.name, .parameter_bytes = offsets.back(), .code = this};
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    kernel_.parameters.push_back(
        {offsets[i], static_cast<uint32_t>(function.variables[function.parameters[i]].size())});
  }
  for (const ptx::Variable& variable : function.variables) {
    if (variable.space == ptx::Space::Local) kernel_.local_bytes += variable.size();
  }
  if (const ptx::Directive* most = function.directive("maxntid")) {
    const Dim3 shape = shape_of(*most);
    kernel_.max_threads = shape.x * shape.y * shape.z;
  }
  if (const ptx::Directive* required = function.directive("reqntid")) kernel_.required_block = shape_of(*required);
  lay_out_shared();
}

void KernelCode::lay_out_shared() {
  // Far above the device's limit, which the runtime enforces; it only keeps the sums from wrapping.
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  const SharedVariables variables(program_, entry_);
  uint64_t end = kReservedSharedBytes;
  uint32_t dynamic_alignment = 16;
  for (const ptx::Variable* variable : variables.found()) {
    if (variable->is_dynamic_shared()) {
      dynamic_alignment = std::max(dynamic_alignment, variable->alignment());
    } else {
      const uint64_t offset = round_up(end, variable->alignment());
      shared_offsets_[variable] = offset;
      end = std::min(offset + variable->size(), kMostBytes);
    }
  }
  kernel_.static_shared_bytes = end - kReservedSharedBytes;
  dynamic_shared_offset_ = std::min(round_up(end, dynamic_alignment), kMostBytes);
}

std::optional<uint32_t> KernelCode::shared_offset(const ptx::Variable& variable) const {
  if (variable.is_dynamic_shared()) return dynamic_shared_offset_;
  const auto found = shared_offsets_.find(&variable);
  return found == shared_offsets_.end() ? std::nullopt : std::optional(found->second);
}

const Routine& KernelCode::decode(uint32_t function) {
  const std::lock_guard lock(decode_mutex_);
  if (const Routine* decoded = routines_[function].load()) return *decoded;
  const Definition definition = program_.functions()[function];
  const Routine& routine = decoded_.emplace_back(assemble(Decoder(*this, definition).decode(), definition));
  routines_[function].store(&routine, std::memory_order_release);
  return routine;
}

}  // namespace cuvet::cpu
