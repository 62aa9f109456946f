// Declarations of variables, which read the same in a module, a function, a parameter list and a prototype.
#pragma once

#include <unordered_map>

#include "ptx/module.h"
#include "ptx/syntax/lexer.h"

namespace cuvet::ptx {

// What the parts of the parser share.
struct ParseState {
  Lexer lexer;
  Module module;
  std::unordered_map<std::string_view, Operand> globals;  // the module's variables and functions
  size_t initializers = 0;
  size_t registers = 0;
};

Linkage parse_linkage(Lexer& lexer);
bool at_declaration(const Lexer& lexer);

// Everything before the first name: the space, alignment, type and attributes.
Variable parse_variable_head(Lexer& lexer);
std::string_view parse_name(Lexer& lexer);
void parse_dimensions(Lexer& lexer, Variable& variable);
// Reads `= ...` if it follows.
void parse_initializer(ParseState& state, Variable& variable);

struct NamedVariable {
  std::string_view name;  // in the text, so it stays valid when the variable moves
  Variable variable;
};

// Reads `(.param .u64 a, ...)` if it follows.
std::vector<NamedVariable> parse_parameters(Lexer& lexer);

// Reads `.attribute(...)` if it follows, and returns it as written.
std::string parse_attribute(Lexer& lexer);
// Reads a performance directive, such as `.maxntid 256, 1, 1`, if one follows.
std::optional<Directive> parse_directive(Lexer& lexer);
// What follows .pragma, up to and without the semicolon.
std::string parse_pragma(Lexer& lexer);
// What follows .file.
SourceFile parse_source_file(Lexer& lexer);

}  // namespace cuvet::ptx
