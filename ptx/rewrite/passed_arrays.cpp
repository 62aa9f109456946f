#include "ptx/rewrite/passed_arrays.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ptx/analysis/call_graph.h"
#include "ptx/rewrite/facts.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

bool calls_definition(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Call) return false;
  const Call call(instruction);
  return call.arguments != nullptr && call.target->is(Kind::Function) &&
         module.functions[call.target->index].is_defined;
}

// The cvta that a pointer last went through, or null.
const Instruction* last_conversion(const Flow& flow, const Origins& origins, Operand pointer) {
  while (pointer.is(Kind::Register) && flow.is_stable(pointer.index)) {
    const Instruction& definition = flow.function.body[flow.def_use.only_definition(pointer.index)];
    if (definition.opcode == Opcode::Cvta) return &definition;
    const uint32_t carriers = origins.carriers(definition);
    if (carriers == 0) break;
    pointer = definition.operands[std::countr_zero(carriers)];
  }
  return nullptr;
}

}  // namespace

PassedArrays::PassedArrays(const Module& module, bool is_linked) {
  std::vector<uint32_t> all(module.functions.size());
  std::iota(all.begin(), all.end(), 0);
  const bool has_aliases = std::any_of(module.functions.begin(), module.functions.end(),
                                       [](const Function& each) { return each.alias_of != kNone; });
  if (has_aliases || reached_from(module, all).calls_indirectly) return;
  for (const Function& function : module.functions) {
    if (std::any_of(function.body.begin(), function.body.end(),
                    [&](const Instruction& each) { return calls_definition(module, each); })) {
      read_calls(module, function);
    }
    if (!is_linked || function.linkage == Linkage::Internal) continue;
    for (const uint32_t parameter : function.parameters)
      arguments_.emplace(Parameter(function.name, parameter), Argument{});
  }
  for (const auto& [parameter, argument] : arguments_) resolve(parameter);
}

void PassedArrays::read_calls(const Module& module, const Function& caller) {
  const Flow flow(module, caller);
  const Origins origins(module, caller, flow.def_use);
  const Numbers numbers(module, flow, origins, {});
  const auto describe = [&](const Operand& value) -> Argument {
    const Origin origin = origins.of(value);
    const Root* root = origin.only_root();
    const Number offset = numbers.offset(value);
    if (root == nullptr || offset.min != offset.max) return {};
    const Instruction* conversion = last_conversion(flow, origins, value);
    if (root->kind == Root::Kind::Parameter && root->offset == 0 && offset.min == 0 && conversion == nullptr)
      return {.forwarded = Parameter(caller.name, root->index)};
    const bool is_generic = conversion != nullptr && !conversion->has("to");
    if ((root->kind != Root::Kind::Global && root->kind != Root::Kind::Local) || !is_generic) return {};
    const Variable& variable = (root->kind == Root::Kind::Global ? module.variables : caller.variables)[root->index];
    const auto size = static_cast<int64_t>(variable.size());
    const bool is_array = (variable.space == Space::Shared || variable.space == Space::Local) && size != 0;
    if (!is_array || offset.min < 0 || offset.min > size) return {};
    return {PassedArray{variable.space, offset.min, size - offset.min}};
  };
  std::map<uint32_t, const Operand*> stored;  // by the variable that carries it
  for (const Instruction& instruction : caller.body) {
    if (instruction.opcode == Opcode::St && instruction.space() == Space::Param) {
      const Operand& place = instruction.operands.at(0);
      if (place.value == 0) stored[place.elements.at(0).index] = &instruction.operands.at(1);
    }
    if (!calls_definition(module, instruction)) continue;
    const Call call(instruction);
    const Function& callee = module.functions[call.target->index];
    for (size_t i = 0; i < std::min(callee.parameters.size(), call.arguments->elements.size()); ++i) {
      const Operand& carrier = call.arguments->elements[i];
      const Operand* value = carrier.is(Kind::Local) ? stored[carrier.index] : nullptr;
      arguments_.emplace(Parameter(callee.name, callee.parameters[i]),
                         value != nullptr ? describe(*value) : Argument{});
    }
    stored.clear();
  }
}

// A parameter that depends on itself stays unknown.
std::optional<PassedArray> PassedArrays::resolve(const Parameter& parameter) {
  const auto [known, is_new] = resolved_.try_emplace(parameter);
  if (!is_new) return known->second;
  std::optional<PassedArray> widest;
  for (auto [next, end] = arguments_.equal_range(parameter); next != end; ++next) {
    const std::optional<PassedArray> array =
        next->second.forwarded ? resolve(*next->second.forwarded) : next->second.array;
    if (!array || (widest && widest->space != array->space)) return std::nullopt;
    if (!widest) widest = array;
    widest = {array->space, std::max(widest->below, array->below), std::max(widest->above, array->above)};
  }
  return known->second = widest;
}

std::optional<PassedArray> PassedArrays::of(const std::string& function, uint32_t parameter) const {
  const auto known = resolved_.find({function, parameter});
  return known != resolved_.end() ? known->second : std::nullopt;
}

}  // namespace cuvet::ptx
