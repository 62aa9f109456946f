#pragma once

#include "ptx/module.h"
#include "ptx/syntax/lexer.h"

namespace cuvet::ptx {

// Evaluates a constant expression to an Integer, Float32 or Float64.
Operand parse_constant(Lexer& lexer);

// A constant expression that must be an integer.
int64_t parse_integer(Lexer& lexer);

// `+ 4`, `+ -4` or `- 4` after a name; 0 if neither sign follows.
int64_t parse_offset(Lexer& lexer);

// A single literal, and no expression around it.
Operand parse_literal(Lexer& lexer);
uint32_t parse_count(Lexer& lexer);

}  // namespace cuvet::ptx
