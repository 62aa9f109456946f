#include "interposer/checks/program_parts.h"

#include <algorithm>

#include "interposer/checks/ranges.h"
#include "ptx/analysis/call_graph.h"
#include "ptx/printer.h"

namespace cuvet::checks {
namespace {

constexpr std::uint32_t kFewestRegisters = 32;  // with these a multiprocessor holds all the threads that it can
constexpr std::uint32_t kMostRegisters = 255;
// A multiprocessor has four register files, each of this many registers a lane, which it gives out in eights.
constexpr std::uint32_t kFileRegisters = 512;
constexpr std::uint32_t kWarpsAcrossFiles = 4 * 32;

std::uint32_t warps_per_file(std::uint32_t registers) { return kFileRegisters / round_up(registers, 8); }
std::uint32_t registers_for(std::uint32_t warps) {
  return std::clamp<std::uint32_t>(round_down(kFileRegisters / std::max(warps, 1U), 8), kFewestRegisters,
                                   kMostRegisters);
}

std::uint32_t product_of(const ptx::Directive* directive) {
  std::uint32_t product = 1;
  for (const std::uint32_t value : directive->values) product *= value;
  return product;
}

// Strings and tables that the compiler made, which nothing writes and the host cannot name.
bool is_literal(const ptx::Variable& variable) {
  const std::string_view name = variable.name;
  return name.starts_with("$str") || name.starts_with("__unnamed_") || name.starts_with("__cudart_") ||
         name.starts_with("__const_$") || name.starts_with("__PRETTY_FUNCTION__");
}

// ptxas merges neighbouring loads only where it knows their alignment, and code for the linker has only the declared
// one. Sizes that would need padding are left alone.
void align_for_wide_loads(std::vector<ptx::Variable>& variables) {
  constexpr std::uint32_t kWidest = 16;
  for (ptx::Variable& variable : variables) {
    const bool is_ours = variable.linkage != ptx::Linkage::Extern || variable.is_dynamic_shared();
    if (variable.space == ptx::Space::Shared && is_ours && variable.size() % kWidest == 0)
      variable.align = std::max(variable.align, kWidest);
  }
}

bool may_recurse(const ptx::Module& module) {
  for (std::uint32_t index = 0; index < module.functions.size(); ++index) {
    std::vector<std::uint32_t> callees;
    for (const ptx::Instruction& instruction : module.functions[index].body) {
      if (instruction.opcode != ptx::Opcode::Call) continue;
      const ptx::Operand& target = *ptx::Call(instruction).target;
      if (!target.is(ptx::Operand::Kind::Function)) return true;
      callees.push_back(target.index);
    }
    if (!module.functions[index].is_kernel && !callees.empty() && ptx::reached_from(module, callees).functions[index])
      return true;
  }
  return false;
}

bool synchronizes_grid(const ptx::Module& module, const ptx::Function& kernel) {
  const ptx::Reached reached = ptx::reached_from(module, {module.find_function(kernel.name)});
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    if (!reached.functions[index]) continue;
    for (const ptx::Instruction& instruction : module.functions[index].body) {
      if (instruction.opcode == ptx::Opcode::Mov && ptx::is_driver_register(instruction.operands.back())) return true;
    }
  }
  return false;
}

}  // namespace

std::uint32_t register_limit(const ptx::Module& module, const ptx::Function& kernel, std::uint32_t original_registers,
                             std::uint32_t block_threads) {
  constexpr std::uint32_t kUsualThreads = 256;
  constexpr std::uint32_t kSpareRegisters = 8;
  const ptx::Directive* bound = kernel.directive("maxntid");
  if (bound == nullptr) bound = kernel.directive("reqntid");
  const std::uint32_t most_threads = block_threads != 0 ? block_threads : bound != nullptr ? product_of(bound) : 1024;
  const auto warps_for = [](std::uint32_t threads, std::uint32_t blocks) -> std::uint32_t {
    return round_up(round_up(threads, 32) * blocks, kWarpsAcrossFiles) / kWarpsAcrossFiles;
  };
  if (original_registers == 0) {
    const ptx::Directive* blocks = kernel.directive("minnctapersm");
    return registers_for(warps_for(most_threads, blocks != nullptr && bound != nullptr ? product_of(blocks) : 1));
  }
  const std::uint32_t before = warps_per_file(std::max(original_registers, kFewestRegisters));
  if (synchronizes_grid(module, kernel)) return registers_for(before);
  // Spilling a few registers costs less than running much fewer blocks.
  const std::uint32_t threads = block_threads != 0 || bound != nullptr ? most_threads : kUsualThreads;
  const std::uint32_t blocks = before * kWarpsAcrossFiles / round_up(threads, 32);
  const std::uint32_t needed = std::max(warps_for(most_threads, 1), warps_for(threads, blocks - blocks / 4));
  return registers_for(std::max(std::min(needed, before), warps_per_file(original_registers + kSpareRegisters)));
}

ProgramParts::ProgramParts(const Policy& policy, std::vector<ptx::Module> units,
                           std::map<std::string, std::uint32_t> registers)
    : policy_(policy), units_(std::move(units)), registers_(std::move(registers)) {
  for (const ptx::Module& module : units_) {
    const auto is_reference = [](const ptx::Variable& variable) { return variable.type >= ptx::Type::Texref; };
    // The program would bind the original's.
    if (std::any_of(module.variables.begin(), module.variables.end(), is_reference))
      throw ptx::Error("it has texture or surface references");
  }
  // Debug sections describe a whole module.
  is_whole_ = units_.size() != 1 || units_[0].is_debug();
  for (std::uint32_t index = 0; !is_whole_ && index < units_[0].functions.size(); ++index) {
    const ptx::Module& module = units_[0];
    if (!module.functions[index].is_kernel) continue;
    const ptx::Reached reached = ptx::reached_from(module, {index});
    is_whole_ = reached.calls_indirectly || reached.takes_function_address;
    for (std::size_t each = 0; each < module.variables.size(); ++each) {
      const ptx::Variable& variable = module.variables[each];
      if (reached.variables[each] && variable.space != ptx::Space::Shared && !is_literal(variable)) {
        shared_kernels_.insert(module.functions[index].name);
      }
    }
  }
  if (!is_whole_) choose_twins();
}

// They are compiled whether or not they are launched, so there are only so many.
void ProgramParts::choose_twins() {
  std::size_t instructions_left = 4000;
  for (const ptx::Function& kernel : units_[0].functions) {
    if (!is_shared(kernel.name) || !is_selected(policy_, kernel.name) || kernel.body.size() > instructions_left)
      continue;
    instructions_left -= kernel.body.size();
    twinned_kernels_.insert(kernel.name);
  }
}

bool ProgramParts::needs_shared_part() const {
  return std::any_of(units_.begin(), units_.end(), [&](const ptx::Module& module) {
    return std::any_of(module.functions.begin(), module.functions.end(), [&](const ptx::Function& function) {
      return function.is_kernel && is_shared(function.name) && is_selected(policy_, function.name);
    });
  });
}

Part ProgramParts::shared_part() const {
  if (is_whole_) return rewrite(units_, registers_, {});
  const ptx::Module& module = units_[0];
  ptx::Reached kept{std::vector(module.functions.size(), true), std::vector(module.variables.size(), true)};
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    kept.functions[index] = !module.functions[index].is_kernel || is_shared(module.functions[index].name);
  }
  ptx::Module part = ptx::extract(module, kept);
  for (const std::string& kernel : twinned_kernels_) {
    ptx::Function twin = part.functions[part.find_function(kernel)];
    twin.name += ptx::kTwinSuffix;
    part.functions.push_back(std::move(twin));
  }
  return rewrite({std::move(part)}, registers_, {});
}

Part ProgramParts::own_part(const std::string& kernel, std::uint32_t registers,
                            const std::optional<ptx::Tailoring>& tailoring) const {
  const std::uint32_t index = units_[0].find_function(kernel);
  if (index == ptx::kNone) throw ptx::Error("its module's PTX does not have it");
  return rewrite({ptx::extract(units_[0], ptx::reached_from(units_[0], {index}))}, {{kernel, registers}}, tailoring);
}

Part ProgramParts::rewrite(std::vector<ptx::Module> units, const std::map<std::string, std::uint32_t>& registers,
                           const std::optional<ptx::Tailoring>& tailoring) const {
  Part part{.function_registers = kMostRegisters};
  const std::uint32_t threads = tailoring ? tailoring->block[0] * tailoring->block[1] * tailoring->block[2] : 0;
  bool has_functions = false;
  for (ptx::Module& module : units) {
    align_for_wide_loads(module.variables);
    part.recurses |= may_recurse(module);
    for (ptx::Function& function : module.functions) {
      align_for_wide_loads(function.variables);
      has_functions |= function.is_defined && !function.is_kernel;
      if (!function.is_kernel || !function.is_defined) continue;
      const auto known = registers.find(ptx::without_twin_suffix(function.name));
      if (function.directive("maxnreg") == nullptr) {
        const std::uint32_t limit =
            register_limit(module, function, known != registers.end() ? known->second : 0, threads);
        function.directives.push_back({"maxnreg", {limit}});
      }
      part.function_registers = std::min(part.function_registers, product_of(function.directive("maxnreg")));
    }
  }
  // A kernel has as many registers as any function that it calls, and the slow path would take all that it may.
  if (!has_functions) part.function_registers = std::min(part.function_registers, kFewestRegisters);
  CheckedModule checked(policy_, std::move(units), tailoring);
  // The sites keep the lines. Without them the text compiles sooner, and is still in the cache once its source has
  // moved.
  for (const auto& unit : checked.units)
    part.texts.push_back(ptx::print(*unit, unit->is_debug() ? ptx::Lines::Keep : ptx::Lines::Omit));
  part.checks = std::move(checked.checks);
  return part;
}

}  // namespace cuvet::checks
