#include "ptx/analysis/call_graph.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

// These three visit every Global and Function operand, of a constant or a mutable part of a module.
template <typename AnOperand, typename Visitor>
void for_each_symbol(AnOperand& operand, Visitor& visit) {
  if (operand.is(Kind::Global) || operand.is(Kind::Function)) visit(operand);
  for (auto& element : operand.elements) for_each_symbol(element, visit);
}

template <typename AVariable, typename Visitor>
void for_each_symbol_of_variable(AVariable& variable, Visitor& visit) {
  for (auto& element : variable.initializer) for_each_symbol(element.value, visit);
}

template <typename AFunction, typename Visitor>
void for_each_symbol_of_function(AFunction& function, Visitor& visit) {
  for (auto& variable : function.variables) for_each_symbol_of_variable(variable, visit);
  for (auto& list : function.target_lists) {
    for (auto& target : list.targets) for_each_symbol(target, visit);
  }
  for (auto& instruction : function.body) {
    for (auto& operand : instruction.operands) for_each_symbol(operand, visit);
  }
}

// Returns the new index of each item that is kept.
template <typename Item>
std::vector<uint32_t> copy_marked(const std::vector<Item>& items, const std::vector<bool>& marks,
                                  std::vector<Item>& kept) {
  std::vector<uint32_t> indices(items.size(), kNone);
  for (size_t i = 0; i < items.size(); ++i) {
    if (!marks[i]) continue;
    indices[i] = kept.size();
    kept.push_back(items[i]);
  }
  return indices;
}

}  // namespace

Reached reached_from(const Module& module, const std::vector<uint32_t>& functions) {
  Reached reached{std::vector<bool>(module.functions.size()), std::vector<bool>(module.variables.size())};
  std::vector<Operand> pending;
  const auto add = [&](const Operand& symbol) {
    std::vector<bool>& marks = symbol.is(Kind::Global) ? reached.variables : reached.functions;
    if (!marks.at(symbol.index)) pending.push_back(symbol);
    marks[symbol.index] = true;
  };
  size_t mentions = 0;
  size_t direct_calls = 0;
  const auto visit = [&](const Operand& symbol) {
    mentions += symbol.is(Kind::Function);
    add(symbol);
  };
  for (const uint32_t function : functions) add(Operand::named(Kind::Function, function));
  while (!pending.empty()) {
    const Operand symbol = std::move(pending.back());
    pending.pop_back();
    if (symbol.is(Kind::Global)) {
      for_each_symbol_of_variable(module.variables[symbol.index], visit);
      continue;
    }
    const Function& function = module.functions[symbol.index];
    if (function.alias_of != kNone) add(Operand::named(Kind::Function, function.alias_of));
    for_each_symbol_of_function(function, visit);
    for (const Instruction& instruction : function.body) {
      if (instruction.opcode != Opcode::Call) continue;
      const bool is_direct = Call(instruction).target->is(Kind::Function);
      direct_calls += is_direct;
      reached.calls_indirectly |= !is_direct;
    }
  }
  reached.takes_function_address = mentions > direct_calls;
  return reached;
}

Module extract(const Module& module, const Reached& reached) {
  Module part{module.version, module.target, module.target_options, module.address_size, module.pragmas};
  std::erase(part.target_options, "debug");
  part.files = module.files;
  for (const Section& section : module.sections) {
    if (section.name == ".debug_str") part.sections.push_back(section);
  }
  const std::vector<uint32_t> variables = copy_marked(module.variables, reached.variables, part.variables);
  const std::vector<uint32_t> functions = copy_marked(module.functions, reached.functions, part.functions);
  const auto renumber = [&](Operand& symbol) {
    symbol.index = (symbol.is(Kind::Global) ? variables : functions)[symbol.index];
  };
  for (Variable& variable : part.variables) for_each_symbol_of_variable(variable, renumber);
  for (Function& function : part.functions) {
    for_each_symbol_of_function(function, renumber);
    if (function.alias_of != kNone) function.alias_of = functions[function.alias_of];
  }
  return part;
}

}  // namespace cuvet::ptx
