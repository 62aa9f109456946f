// Resolves a function's names through its nested { } scopes, and gives each thing a name that is unique without them.
#pragma once

#include <unordered_map>

#include "ptx/syntax/declaration.h"

namespace cuvet::ptx {

class Scopes {
 public:
  Scopes(ParseState& state, Function& function) : state_(state), function_(function), scopes_(1) {}

  void open() { scopes_.emplace_back(); }
  void close();
  // Closes the outermost scope, and puts in the function what each of refer_ahead's operands stood for.
  void finish();

  // Returns its index in Function::variables.
  uint32_t declare_variable(std::string_view name, Variable variable);
  void declare_register(std::string_view name, const Variable& head);
  // %r<count>
  void declare_registers(std::string_view prefix, uint32_t count, const Variable& head);
  // `target` is a Label, Prototype or TargetList. Returns the name to give it.
  std::string define_target(std::string_view name, Operand::Kind kind, uint32_t index);

  // A register or variable of the function, or else something of the module.
  std::optional<Operand> find(std::string_view name);
  // A stand-in for a label, prototype or target list, which may be defined after its use.
  Operand refer_ahead(std::string_view name);

 private:
  // A Register whose index is kNone has not been used yet.
  struct Binding {
    Operand::Kind kind;
    uint32_t index;
    Type type;
    uint32_t lanes;
  };
  struct Range {
    Type type;
    uint32_t lanes;
    std::vector<uint32_t> indices;
  };
  struct Target {
    Operand::Kind kind = Operand::Kind::Sink;
    uint32_t index = 0;
    uint32_t outer = kNone;  // the enclosing scope's entry for the name, once this scope has closed without defining it
    uint32_t line = 0;
  };
  struct Scope {
    std::unordered_map<std::string_view, Binding> names;
    std::unordered_map<std::string_view, Range> ranges;
    std::unordered_map<std::string_view, uint32_t> targets;  // into targets_
  };

  void bind(std::string_view name, Binding binding);
  std::string unique_name(std::string_view name, const Scope& scope);
  Operand use_register(uint32_t& index, Register declared);
  std::optional<Operand> find_in(Scope& scope, std::string_view name);
  uint32_t target_entry(std::string_view name, uint32_t line);
  void resolve(Operand& operand) const;

  ParseState& state_;
  Function& function_;
  std::vector<Scope> scopes_;
  std::vector<Target> targets_;
  uint32_t renamed_ = 0;
};

}  // namespace cuvet::ptx
