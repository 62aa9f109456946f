// Traces each address in one function back to the pointer that it was derived from, without regard to control flow.
#pragma once

#include "ptx/analysis/def_use.h"

namespace cuvet::ptx {

// Where a pointer enters the function.
struct Root {
  enum class Kind : uint8_t {
    Parameter,   // Function::variables[index], at byte `offset` of it
    Global,      // the address of Module::variables[index]
    Local,       // the address of Function::variables[index]
    Loaded,      // body[index] loads it from memory, `offset` bytes into a vector
    CallResult,  // body[index] is the call, or the ld.param that fetches its result
    Other,       // body[index] makes it in a way that is not followed: a shuffle, packed halves, alloca
  };

  Kind kind = Kind::Other;
  uint32_t index = 0;
  int64_t offset = 0;

  bool operator==(const Root&) const = default;
};

struct Origin {
  static constexpr size_t kMaxRoots = 4;

  // None for a plain number. Of several, some may be numbers, since in `a + b` either could have been the pointer.
  std::vector<Root> roots;
  // There may be roots beyond those listed: there were too many, or some path gives a number other than null.
  bool is_open = false;

  // Null unless it is the only one.
  const Root* only_root() const { return roots.size() == 1 && !is_open ? roots.data() : nullptr; }
};

class Origins {
 public:
  // Keeps references to all three.
  Origins(const Module& module, const Function& function, const DefUse& def_use);

  const Origin& of_register(uint32_t reg) const { return origins_[reg]; }
  // Of a register, a variable or an Address.
  Origin of(const Operand& operand) const;

  // Bit i is set if the result is derived from operands[i]: one bit for mov, cvta, cvt, sub, mad and a mask; one or, if
  // it is ambiguous, two for add; up to two for selp, min and max. 0 for a root or a plain number.
  uint32_t carriers(const Instruction& instruction) const;

  // An operand that is always a variable's address plus a constant, as a Global or Local with that offset.
  std::optional<Operand> constant_address(const Operand& operand) const;

  // Where in the function's argument bytes the root is, or the pointer through which it was loaded. For messages only:
  // it takes a stack slot to hold the first pointer that is stored there.
  std::optional<uint32_t> argument_offset(Root root) const;

 private:
  // How surely a value is a pointer. A Window is an address within shared, local or constant memory: it fits 32 bits.
  enum class Strength : uint8_t { Number, Maybe, Pointer, Window };
  struct Derivation {
    Strength strength = Strength::Number;
    uint32_t carriers = 0;
  };

  template <typename Step>
  void until_stable(Step step);
  Strength strength(const Operand& operand) const;
  Derivation derive(const Instruction& instruction) const;
  Derivation derive_sum(const Instruction& instruction) const;
  Derivation derive_choice(const Instruction& instruction) const;
  Root root_at(uint32_t at, uint32_t reg) const;
  Origin origin_at(uint32_t at, uint32_t reg) const;
  const Operand* first_stored(const Operand& slot) const;

  const Module& module_;
  const Function& function_;
  const DefUse& def_use_;
  std::vector<Strength> strengths_;
  std::vector<Origin> origins_;
};

}  // namespace cuvet::ptx
