#include "ptx/rewrite/support.h"

#include <algorithm>

#include "ptx/parser.h"
#include "ptx/rewrite/protocol.h"

asm(".pushsection .rodata\n"
    ".hidden cuvet_slow_path_ptx\n"
    "cuvet_slow_path_ptx: .incbin \"" CUVET_SLOW_PATH
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" const char cuvet_slow_path_ptx[];

namespace cuvet::ptx {
namespace {

constexpr std::string_view kDecide = "__cuvet_decide";
constexpr uint64_t kConstantBankBytes = 65536;

bool has_constant_room(const Module& module) {
  uint64_t used = sizeof(protocol::Binding) + alignof(protocol::Binding);
  for (const Variable& variable : module.variables) {
    if (variable.space == Space::Const) used += variable.size() + variable.alignment() - 1;
  }
  return used <= kConstantBankBytes;
}

}  // namespace

Support::Support(Module& module, uint32_t unit) : module_(module), suffix_(std::to_string(unit)) {}

uint32_t Support::binding() {
  if (binding_ != kNone) return binding_;
  module_.variables.push_back({.name = "__cuvet_binding_" + suffix_,
                               .space = Space::Global,
                               .linkage = Linkage::Visible,
                               .align = alignof(protocol::Binding),
                               .dimensions = {sizeof(protocol::Binding)}});
  return binding_ = module_.variables.size() - 1;
}

Operand Support::added(std::string_view function) {
  binding();
  const size_t index = std::find(added_.begin(), added_.end(), function) - added_.begin();
  if (index == added_.size()) added_.push_back(function);
  return Operand::named(Operand::Kind::Function, module_.functions.size() + index);
}

Operand Support::decide() { return added(kDecide); }

bool Support::watch_heap() {
  // Its blocks would pass for the freed ones that they replace.
  if (module_.find_function("__nv_aligned_device_malloc") != kNone) return false;
  bool has_calls = false;
  for (Function& function : module_.functions) {
    for (Instruction& instruction : function.body) {
      if (instruction.opcode != Opcode::Call) continue;
      Operand& target = instruction.operands[Call(instruction).target - instruction.operands.data()];
      if (!target.is(Operand::Kind::Function) || target.index >= module_.functions.size()) continue;
      const Function& callee = module_.functions[target.index];
      if (callee.is_defined || (callee.name != "malloc" && callee.name != "free")) continue;
      target = added(callee.name == "malloc" ? "__cuvet_malloc" : "__cuvet_free");
      has_calls = true;
    }
  }
  return has_calls;
}

Operand Support::directory(Builder& code) {
  const Operand variable = Operand::named(Operand::Kind::Global, binding());
  // A constant bank adds a tenth of a microsecond to each launch, so only code that looks bounds up gets one.
  if (has_constant_room(module_)) module_.variables[binding_].space = Space::Const;
  return code.compute(Type::B64,
                      module_.variables[binding_].space == Space::Const ? "ld.const.u64" : "ld.global.nc.u64",
                      {Operand::address(variable, offsetof(protocol::Binding, directory))});
}

// Dynamic shared memory comes last, whether or not a launch has any.
Operand Support::shared_end(Builder& code) {
  if (shared_end_ == kNone) {
    shared_end_ = module_.variables.size();
    module_.variables.push_back(
        {.name = "__cuvet_shared_end", .space = Space::Shared, .linkage = Linkage::Extern, .dimensions = {0}});
  }
  const Operand start = code.compute(Type::B32, "mov.u32", {Operand::named(Operand::Kind::Global, shared_end_)});
  const Operand size = code.compute(Type::B32, "mov.u32", {Operand::special(Special::DynamicSmemSize)});
  return code.compute(Type::B32, "add.u32", {start, size});
}

std::string Support::finish() {
  if (binding_ == kNone) return {};
  static const Module* const kSlowPath = new Module(parse(cuvet_slow_path_ptx));
  for (const std::string_view name : added_) {
    Function function = kSlowPath->functions.at(kSlowPath->find_function(name));
    function.name += "_" + suffix_;
    function.linkage = Linkage::Internal;
    // It names no variable but the binding, and no function but the one that it stands in for.
    for (Instruction& instruction : function.body) {
      for (Operand& operand : instruction.operands) {
        if (operand.is(Operand::Kind::Function))
          operand.index = module_.find_function(kSlowPath->functions[operand.index].name);
      }
      if (instruction.space() != Space::Const) continue;
      instruction.operands.at(1).elements.at(0).index = binding_;
      if (module_.variables[binding_].space == Space::Global) instruction.mnemonic.replace(0, 8, "ld.global");
    }
    // A function whose address is taken saves the registers that it uses. Otherwise ptxas adds them to each kernel's.
    if (name == kDecide) {
      module_.variables.push_back(
          {.name = "__cuvet_decide_address_" + suffix_,
           .linkage = Linkage::Visible,
           .type = Type::U64,
           .initializer = {{Operand::named(Operand::Kind::Function, module_.functions.size())}}});
    }
    module_.functions.push_back(std::move(function));
  }
  return module_.variables[binding_].name;
}

}  // namespace cuvet::ptx
