#pragma once

#include <string>

#include "ptx/module.h"

namespace cuvet::ptx {

enum class Lines : std::uint8_t { Keep, Omit };

// PTX that ptxas optimises to the same code as what was parsed. Every function is declared first, so an edit may
// append functions and variables, and use them from anywhere.
std::string print(const Module& module, Lines lines = Lines::Keep);

// One instruction, with no indentation or newline, as messages quote it.
std::string print(const Module& module, const Function& function, const Instruction& instruction);

}  // namespace cuvet::ptx
