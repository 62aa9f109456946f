#include "ptx/syntax/scopes.h"

#include <fmt/format.h>

#include <charconv>

#include "ptx/parser.h"

namespace cuvet::ptx {

using Kind = Operand::Kind;

void Scopes::close() {
  const Scope inner = std::move(scopes_.back());
  scopes_.pop_back();
  for (const auto& [name, entry] : inner.targets) {
    if (targets_[entry].kind != Kind::Sink) continue;
    if (scopes_.empty()) Lexer::fail_at(targets_[entry].line, fmt::format("`{}` is not declared", name));
    const uint32_t outer = target_entry(name, targets_[entry].line);
    targets_[entry].outer = outer;
  }
}

void Scopes::finish() {
  close();
  for (Instruction& instruction : function_.body) {
    if (instruction.opcode == Opcode::Label) continue;
    for (Operand& operand : instruction.operands) resolve(operand);
  }
  for (TargetList& list : function_.target_lists) {
    for (Operand& target : list.targets) resolve(target);
  }
}

void Scopes::resolve(Operand& operand) const {
  for (Operand& element : operand.elements) resolve(element);
  if (!operand.is(Kind::Label)) return;
  const Target* target = &targets_[operand.index];
  while (target->outer != kNone) target = &targets_[target->outer];
  operand = Operand::named(target->kind, target->index);
}

uint32_t Scopes::declare_variable(std::string_view name, Variable variable) {
  const uint32_t index = function_.variables.size();
  variable.name = unique_name(name, scopes_.back());
  if (variable.space == Space::Reg) {
    declare_register(name, variable);
    variable.reg = find(name)->index;
  } else {
    bind(name, {Kind::Local, index});
  }
  function_.variables.push_back(std::move(variable));
  return index;
}

void Scopes::declare_register(std::string_view name, const Variable& head) {
  bind(name, {Kind::Register, kNone, head.type, head.lanes});
}

void Scopes::declare_registers(std::string_view prefix, uint32_t count, const Variable& head) {
  state_.registers += count;
  if (state_.registers > kMaxRegisters) state_.lexer.fail(fmt::format("more than {} registers", kMaxRegisters));
  if (!scopes_.back().ranges.emplace(prefix, Range{head.type, head.lanes, std::vector(count, kNone)}).second) {
    state_.lexer.fail(fmt::format("`{}` is declared twice", prefix));
  }
}

void Scopes::bind(std::string_view name, Binding binding) {
  if (!scopes_.back().names.emplace(name, binding).second)
    state_.lexer.fail(fmt::format("`{}` is declared twice", name));
}

// The outermost scope's names stay, because debug sections refer to them.
std::string Scopes::unique_name(std::string_view name, const Scope& scope) {
  return &scope == &scopes_.front() ? std::string(name) : fmt::format("{}$_{}", name, renamed_++);
}

std::string Scopes::define_target(std::string_view name, Kind kind, uint32_t index) {
  const uint32_t entry = target_entry(name, state_.lexer.peek().line);
  if (targets_[entry].kind != Kind::Sink) state_.lexer.fail(fmt::format("`{}` is defined twice", name));
  targets_[entry] = {kind, index};
  // The compiler's marks for debug sections are unique as they are, and it also puts them inside call sequences.
  return name.starts_with("$L__tmp") ? std::string(name) : unique_name(name, scopes_.back());
}

uint32_t Scopes::target_entry(std::string_view name, uint32_t line) {
  const auto [entry, is_new] = scopes_.back().targets.try_emplace(name, targets_.size());
  if (is_new) targets_.push_back({.line = line});
  return entry->second;
}

Operand Scopes::refer_ahead(std::string_view name) {
  return Operand::label(target_entry(name, state_.lexer.peek().line));
}

Operand Scopes::use_register(uint32_t& index, Register declared) {
  index = function_.registers.size();
  function_.registers.push_back(std::move(declared));
  return Operand::reg(index);
}

std::optional<Operand> Scopes::find_in(Scope& scope, std::string_view name) {
  constexpr size_t kMaxDigits = 9;
  uint32_t number = 0;
  size_t digits = 0;
  while (name.size() > digits + 1 && digits < kMaxDigits &&
         static_cast<unsigned>(name[name.size() - 1 - digits] - '0') < 10)
    ++digits;
  // A prefix may itself end in digits, so try each split, the usual one first.
  for (; digits > 0 && !scope.ranges.empty(); --digits) {
    const auto range = scope.ranges.find(name.substr(0, name.size() - digits));
    std::from_chars(name.end() - digits, name.end(), number);
    if (range == scope.ranges.end() || number >= range->second.indices.size()) continue;
    uint32_t& index = range->second.indices[number];
    if (index != kNone) return Operand::reg(index);
    return use_register(index, {range->second.type, range->second.lanes, unique_name(name, scope)});
  }
  const auto found = scope.names.find(name);
  if (found == scope.names.end()) return std::nullopt;
  Binding& binding = found->second;
  if (binding.index != kNone) return Operand::named(binding.kind, binding.index);
  return use_register(binding.index, {binding.type, binding.lanes, unique_name(name, scope)});
}

std::optional<Operand> Scopes::find(std::string_view name) {
  for (size_t depth = scopes_.size(); depth-- > 0;) {
    if (std::optional<Operand> found = find_in(scopes_[depth], name)) return found;
  }
  const auto global = state_.globals.find(name);
  return global == state_.globals.end() ? std::nullopt : std::optional(global->second);
}

}  // namespace cuvet::ptx
