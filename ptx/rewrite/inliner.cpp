#include "ptx/rewrite/inliner.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ptx/rewrite/plan.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr size_t kMaxInstructions = 48;
constexpr int kMaxDepth = 4;

// The .param variable that the instruction moves whole to or from a register of its size; kNone for anything else.
uint32_t moved_parameter(const Function& function, const Instruction& move) {
  const bool is_load = move.opcode == Opcode::Ld;
  if ((!is_load && move.opcode != Opcode::St) || move.space() != Space::Param || move.operands.size() != 2)
    return kNone;
  const Operand& address = move.operands[is_load ? 1 : 0];
  const Operand& value = move.operands[is_load ? 0 : 1];
  if (!address.is(Kind::Address) || !address.elements[0].is(Kind::Local) || address.value != 0 || move.lanes() != 1)
    return kNone;
  const uint32_t bytes = size_of(move.type());
  const bool fits = !value.is(Kind::Register) || size_of(function.registers[value.index].type) == bytes;
  return fits && bytes >= 4 && function.variables[address.elements[0].index].size() == bytes ? address.elements[0].index
                                                                                             : kNone;
}

bool names_local(const Operand& operand) {
  return operand.is(Kind::Local) || std::any_of(operand.elements.begin(), operand.elements.end(), names_local);
}

bool is_wrapper(const Function& function) {
  if (!function.is_defined || function.is_kernel || function.body.size() > kMaxInstructions) return false;
  int returns = 0;
  for (const Instruction& instruction : function.body) {
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::Label) continue;
    if (returns != 0 || instruction.guard || opcode == Opcode::Bra || opcode == Opcode::Brx || opcode == Opcode::Call ||
        opcode == Opcode::Alloca)
      return false;
    returns += opcode == Opcode::Ret;
    const bool uses_frame = std::any_of(instruction.operands.begin(), instruction.operands.end(), names_local);
    if (uses_frame && moved_parameter(function, instruction) == kNone) return false;
  }
  return returns == 1 && std::none_of(function.variables.begin(), function.variables.end(),
                                      [](const Variable& each) { return each.reg != kNone; });
}

class Inliner {
 public:
  Inliner(const Module& module, const std::vector<bool>& wrappers, Function& caller)
      : module_(module), wrappers_(wrappers), caller_(caller) {}

  bool run() {
    for (const Instruction& instruction : caller_.body) {
      if (moved_parameter(caller_, instruction) != kNone || instruction.opcode == Opcode::Call) continue;
      for (const Operand& operand : instruction.operands) pin(operand);
    }
    bool any = false;
    for (const Instruction& instruction : caller_.body) any |= claim(instruction);
    if (!any) return false;
    for (Instruction& instruction : std::exchange(caller_.body, {})) {
      if (is_claimed(instruction)) {
        expand(instruction);
      } else {
        const uint32_t parameter = moved_parameter(caller_, instruction);
        append(std::move(instruction), parameter, carriers_);
      }
    }
    return true;
  }

 private:
  using Carriers = std::map<uint32_t, Operand>;  // the register that stands for a .param variable

  void pin(const Operand& operand) {
    if (operand.is(Kind::Local)) pinned_.insert(operand.index);
    for (const Operand& element : operand.elements) pin(element);
  }

  static std::vector<Operand> passed_by(const Call& call) {
    std::vector<Operand> passed = call.arguments != nullptr ? call.arguments->elements : std::vector<Operand>();
    if (call.results != nullptr)
      passed.insert(passed.end(), call.results->elements.begin(), call.results->elements.end());
    return passed;
  }

  bool is_claimed(const Instruction& instruction) const {
    if (instruction.opcode != Opcode::Call || instruction.guard) return false;
    const Call call(instruction);
    if (!call.target->is(Kind::Function) || !wrappers_[call.target->index]) return false;
    const Function& callee = module_.functions[call.target->index];
    const std::vector<Operand> passed = passed_by(call);
    return passed.size() == callee.parameters.size() + callee.results.size() &&
           std::all_of(passed.begin(), passed.end(), [&](const Operand& each) {
             return each.is(Kind::Local) && !pinned_.contains(each.index) && caller_.variables[each.index].size() <= 8;
           });
  }

  bool claim(const Instruction& instruction) {
    if (!is_claimed(instruction)) return false;
    for (const Operand& variable : passed_by(Call(instruction))) {
      carriers_[variable.index] =
          Operand::reg(caller_.add_register(caller_.variables[variable.index].size() == 8 ? Type::B64 : Type::B32));
    }
    return true;
  }

  void append(Instruction&& instruction, uint32_t parameter, const Carriers& carriers) {
    if (const auto carrier = carriers.find(parameter); carrier != carriers.end()) {
      const bool is_load = instruction.opcode == Opcode::Ld;
      instruction.operands[is_load ? 1 : 0] = carrier->second;
      instruction.mnemonic = "mov." + std::string(type_name(instruction.type()));
      instruction.opcode = Opcode::Mov;
    }
    caller_.body.push_back(std::move(instruction));
  }

  void rename(Operand& operand, const Function& callee, std::map<uint32_t, uint32_t>& registers) {
    for (Operand& element : operand.elements) rename(element, callee, registers);
    if (!operand.is(Kind::Register)) return;
    const auto [entry, is_new] = registers.try_emplace(operand.index, caller_.registers.size());
    if (is_new)
      caller_.registers.push_back({callee.registers[operand.index].type, callee.registers[operand.index].lanes});
    operand.index = entry->second;
  }

  uint32_t locate(const Function& callee, uint32_t location, uint32_t call) {
    if (location == kNone || is_toolkit_header(module_.file_path(callee.locations[location].file))) return call;
    const Location& own = callee.locations[location];
    caller_.locations.push_back({own.file, own.line, own.column});
    return caller_.locations.size() - 1;
  }

  void expand(const Instruction& instruction) {
    const Call call(instruction);
    const Function& callee = module_.functions[call.target->index];
    std::vector<uint32_t> formals = callee.parameters;
    formals.insert(formals.end(), callee.results.begin(), callee.results.end());
    const std::vector<Operand> passed = passed_by(call);
    Carriers carriers;
    for (size_t i = 0; i < formals.size(); ++i) carriers[formals[i]] = carriers_.at(passed[i].index);
    std::map<uint32_t, uint32_t> registers;
    for (Instruction copy : callee.body) {
      if (copy.opcode == Opcode::Label || copy.opcode == Opcode::Ret) continue;
      const uint32_t parameter = moved_parameter(callee, copy);
      for (Operand& operand : copy.operands) rename(operand, callee, registers);
      copy.location = locate(callee, copy.location, instruction.location);
      append(std::move(copy), parameter, carriers);
    }
  }

  const Module& module_;
  const std::vector<bool>& wrappers_;
  Function& caller_;
  std::set<uint32_t> pinned_;  // variables that are used in other ways than moved_parameter() knows
  Carriers carriers_;
};

}  // namespace

void inline_wrappers(Module& module) {
  bool changed = true;
  for (int depth = 0; depth < kMaxDepth && changed; ++depth) {
    std::vector<bool> wrappers(module.functions.size());
    std::transform(module.functions.begin(), module.functions.end(), wrappers.begin(), is_wrapper);
    changed = false;
    for (Function& caller : module.functions) changed |= Inliner(module, wrappers, caller).run();
  }
}

}  // namespace cuvet::ptx
