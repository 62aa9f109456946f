#pragma once

#include <string_view>

#include "ptx/module.h"

namespace cuvet::ptx {

// Input past a limit is refused. Each lies far above what compilers emit.
inline constexpr size_t kMaxTextBytes = size_t{1} << 30;
inline constexpr uint32_t kMaxNesting = 64;  // of scopes, operands, expressions, initialisers and array dimensions
inline constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;
inline constexpr size_t kMaxInitializers = size_t{1} << 26;  // elements, in a whole module
inline constexpr size_t kMaxRegisters = size_t{1} << 26;     // declared, in a whole module

// Checks syntax and resolves names; whether an instruction's modifiers and operands make sense is left to its user.
// Throws Error("PTX line 12: ..."). The module keeps no reference to `text`.
Module parse(std::string_view text);

}  // namespace cuvet::ptx
