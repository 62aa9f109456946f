// A PTX module as plain data. Every name is resolved to an index, and nested scopes are flattened: a function has one
// list of registers, one of variables and one of labels, each with unique names.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/vocabulary.h"

namespace cuvet::ptx {

// Thrown for PTX or a binary image that is malformed or past a stated limit.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr uint32_t kNone = UINT32_MAX;

struct Operand {
  enum class Kind : uint8_t {
    Register,    // Function::registers[index]
    Special,     // Special(index), such as %tid.x
    Integer,     // value
    Float32,     // value holds the bits of a 0f literal
    Float64,     // value holds the bits of a 0d or decimal literal; an .f32 instruction rounds it
    Global,      // the address of Module::variables[index], plus value
    Local,       // the address of Function::variables[index], plus value
    Function,    // Module::functions[index]
    Label,       // Function::labels[index]
    Prototype,   // Function::prototypes[index]
    TargetList,  // Function::target_lists[index]
    Sink,        // _
    Vector,      // {elements}
    List,        // (elements), the results or arguments of a call
    Pair,        // elements[0]|elements[1]
    // [elements[0] + value], where the base is a Register, Global, Local or Integer whose own value is not an offset.
    // A texture, surface or tensor access has further elements: [handle, {x, y}].
    Address,
  };

  Kind kind = Kind::Sink;
  bool negated = false;            // !%p, or -%r in a video instruction
  std::array<char, 6> selector{};  // "x" of a vector register's %v.x, "b0" of a video instruction's %r.b0
  uint32_t index = 0;
  int64_t value = 0;  // For a Register outside an Address, the rare constant of `%r + 4`.
  std::vector<Operand> elements;

  static Operand named(Kind kind, uint32_t index) { return {.kind = kind, .index = index}; }
  static Operand reg(uint32_t index) { return named(Kind::Register, index); }
  static Operand label(uint32_t index) { return named(Kind::Label, index); }
  static Operand special(Special which) { return named(Kind::Special, static_cast<uint32_t>(which)); }
  static Operand integer(int64_t value) { return {.kind = Kind::Integer, .value = value}; }
  static Operand group(Kind kind, std::vector<Operand> elements) {
    return {.kind = kind, .elements = std::move(elements)};
  }
  static Operand address(Operand base, int64_t offset = 0) {
    return {.kind = Kind::Address, .value = offset, .elements = {std::move(base)}};
  }

  bool is(Kind other) const { return kind == other; }
  bool operator==(const Operand&) const = default;
};

// @%p or @!%p
struct Guard {
  uint32_t predicate = kNone;
  bool negated = false;

  explicit operator bool() const { return predicate != kNone; }
  bool operator==(const Guard&) const = default;
};

// An instruction, or one of two markers: Opcode::Label places the label in operands[0], and Opcode::Pragma keeps a
// .pragma, with its quoted strings in `mnemonic`.
struct Instruction {
  Opcode opcode = Opcode::Other;
  std::string mnemonic;  // "ld.global.nc.v4.f32"
  std::vector<Operand> operands;
  Guard guard;
  uint32_t location = kNone;  // Function::locations[location]

  static Instruction make(std::string mnemonic, std::vector<Operand> operands, Guard guard = {});
  static Instruction place_label(uint32_t label);

  // Modifiers are written without their dot: has("global"), has("L2::128B").
  std::string_view name() const;
  std::vector<std::string_view> modifiers() const;
  bool has(std::string_view modifier) const;
  // The nth type or state space among the modifiers: cvt.f32.s32 has two types, cp.async.ca.shared.global two spaces.
  Type type(int nth = 0) const;
  Space space(int nth = 0) const;
  // 4 for .v4, and 1 with no such modifier.
  uint32_t lanes() const;
};

// The parts of a call instruction, as views into it.
struct Call {
  const Operand* target = nullptr;     // a Function, or a Register that holds a function's address
  const Operand* results = nullptr;    // a List, or null
  const Operand* arguments = nullptr;  // a List, or null
  const Operand* signature = nullptr;  // of an indirect call: a Prototype, a TargetList or a Global table

  explicit Call(const Instruction& call);
};

enum class Linkage : uint8_t { Internal, Visible, Extern, Weak, Common };

// One element of an initialiser.
struct Initializer {
  Operand value;         // an Integer, Float32, Float64, Global (with its offset) or Function
  bool generic = false;  // generic(x): the generic address, and not the offset in x's own space
  uint64_t mask = 0;     // 0xFF00(x): only that byte of the value, shifted down; 0 for all of it
};

struct Variable {
  std::string name;
  Space space = Space::Global;
  Linkage linkage = Linkage::Internal;
  Type type = Type::B8;
  uint32_t lanes = 1;
  uint32_t align = 0;                // as declared, or 0
  std::vector<uint64_t> dimensions;  // {0} for x[] with no initialiser, as dynamic shared memory is declared
  bool managed = false;
  std::string attributes;                // kept as written, such as ".ptr .global .align 16" of a kernel's parameter
  std::vector<Initializer> initializer;  // flat, in memory order; what it leaves out is zero
  uint32_t reg = kNone;                  // for a parameter in Space::Reg, the register that operands name it by

  uint64_t size() const;
  uint32_t alignment() const;
  bool is_dynamic_shared() const { return space == Space::Shared && size() == 0; }
};

// Only registers that are used get an entry, so indices are dense. The printer invents a name where it is empty.
struct Register {
  Type type = Type::B32;
  uint32_t lanes = 1;
  std::string name;
};

// A .loc directive.
struct Location {
  uint32_t file = 0;  // SourceFile::id
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t inlined_at = kNone;  // the call site, an earlier entry of Function::locations
  std::string function_label;   // where .debug_str has the name of the inlined function
};

// A performance directive: {"maxntid", {256, 1, 1}}, {"noreturn", {}}.
struct Directive {
  std::string name;
  std::vector<uint32_t> values;
};

// A .callprototype.
struct Prototype {
  std::string name;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::vector<Directive> directives;
};

// A .branchtargets list of Labels or a .calltargets list of Functions.
struct TargetList {
  std::string name;
  std::vector<Operand> targets;
};

// Declarations and the definition of one name are merged into one Function.
struct Function {
  std::string name;
  bool is_kernel = false;
  bool is_defined = false;
  Linkage linkage = Linkage::Internal;
  uint32_t alias_of = kNone;  // Module::functions[alias_of], from .alias
  std::string attributes;
  std::vector<Directive> directives;
  std::vector<std::string> pragmas;

  // Parameters, results, .local and .shared variables, and the .param variables of each call sequence.
  std::vector<Variable> variables;
  std::vector<uint32_t> parameters;  // indices into `variables`
  std::vector<uint32_t> results;

  std::vector<Register> registers;
  std::vector<std::string> labels;  // The printer invents a name where one is empty.
  std::vector<Prototype> prototypes;
  std::vector<TargetList> target_lists;
  std::vector<Location> locations;
  std::vector<Instruction> body;

  uint32_t add_register(Type type);
  uint32_t add_label();
  const Directive* directive(std::string_view wanted) const;
  // For each label, the index in `body` of its marker.
  std::vector<uint32_t> label_positions() const;
  // Where each parameter lies in a kernel's argument bytes, and as a last entry their total size.
  std::vector<uint32_t> parameter_offsets() const;
};

struct SourceFile {
  uint32_t id = 0;
  std::string path;
};

// A .section of debug data, kept as written.
struct Section {
  std::string name;
  std::string text;
};

struct Module {
  uint32_t version = 0;                     // 87 for .version 8.7
  std::string target;                       // "sm_90a"
  std::vector<std::string> target_options;  // "debug", "texmode_independent"
  uint32_t address_size = 64;
  std::vector<std::string> pragmas;
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::vector<SourceFile> files;
  std::vector<Section> sections;

  // An index, or kNone. Both search linearly.
  uint32_t find_function(std::string_view name) const;
  uint32_t find_variable(std::string_view name) const;
  // Empty where no .file has that id.
  std::string_view file_path(uint32_t id) const;
  // The variable that a Global or Local operand of `function` names.
  const Variable& variable(const Function& function, const Operand& operand) const;
  // Whether it was compiled with -G.
  bool is_debug() const;
};

}  // namespace cuvet::ptx
