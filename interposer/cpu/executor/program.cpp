#include "interposer/cpu/executor/program.h"

#include <algorithm>
#include <cstring>

namespace cuvet::cpu {
namespace {

using ptx::kNone;
using ptx::Linkage;
using Kind = ptx::Operand::Kind;

// Programs get addresses of their own, so a function pointer of one is wild in another.
DeviceAddress reserve_function_addresses(uint64_t bytes) {
  static std::atomic<uint64_t> used = 0;
  return kFunctionWindow + used.fetch_add(bytes);
}

// A strong definition of a name wins, or else the first weak one.
template <typename Table, typename Entry>
void export_name(Table& table, std::string_view name, Linkage linkage, Entry entry) {
  if (linkage == Linkage::Visible) {
    table[name] = entry;
  } else if (linkage != Linkage::Internal) {
    table.try_emplace(name, entry);
  }
}

}  // namespace

uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type) {
  const auto as_double = [&]() -> double {
    if (literal.is(Kind::Float32)) return std::bit_cast<float>(static_cast<uint32_t>(literal.value));
    return literal.is(Kind::Float64) ? std::bit_cast<double>(literal.value) : static_cast<double>(literal.value);
  };
  if (type == ptx::Type::F32 && !literal.is(Kind::Float32))
    return std::bit_cast<uint32_t>(static_cast<float>(as_double()));
  if (type == ptx::Type::F64 && !literal.is(Kind::Float64)) return std::bit_cast<uint64_t>(as_double());
  if (type == ptx::Type::Pred) return literal.value != 0 ? kAllLanes : 0;
  return literal.value;
}

LinkedProgram::LinkedProgram(std::vector<std::shared_ptr<const ptx::Module>> modules, Services& services,
                             const AddressSpace& memory)
    : modules_(std::move(modules)) {
  for (const auto& module : modules_) collect_definitions(*module);
  first_address_ = reserve_function_addresses(functions_.size() * kFunctionSpacing);
  for (const auto& module : modules_) {
    for (const ptx::Variable& variable : module->variables) allocate(variable, services);
  }
  for (const auto& module : modules_) {
    for (const ptx::Variable& variable : module->variables) initialize(*module, variable, memory);
  }
}

LinkedProgram::~LinkedProgram() = default;

void LinkedProgram::collect_definitions(const ptx::Module& module) {
  if (module.address_size != 64) throw LoadError("the PTX has 32-bit addresses");
  for (const ptx::Function& function : module.functions) {
    const ptx::Function& body = function.alias_of == kNone ? function : module.functions[function.alias_of];
    if (!body.is_defined) continue;
    const auto [found, is_new] = function_indices_.try_emplace(&body, functions_.size());
    const uint32_t index = found->second;
    if (is_new) functions_.push_back({&module, &body});
    function_indices_[&function] = index;
    export_name(exported_functions_, function.name, function.linkage, index);
  }
  for (const ptx::Variable& variable : module.variables) {
    if (variable.linkage != Linkage::Extern)
      export_name(exported_variables_, variable.name, variable.linkage, &variable);
  }
}

void LinkedProgram::allocate(const ptx::Variable& variable, Services& services) {
  const bool in_memory = variable.space == ptx::Space::Global || variable.space == ptx::Space::Const;
  if (!in_memory || variable.linkage == Linkage::Extern || &resolve(variable) != &variable) return;
  const VariableSpace space = variable.managed                      ? VariableSpace::Managed
                              : variable.space == ptx::Space::Const ? VariableSpace::Constant
                                                                    : VariableSpace::Global;
  const DeviceAddress address = services.allocate_variable(variable.name, space, variable.size(), variable.alignment());
  const Variable& stored = storage_[&variable] = {address, variable.size(), space};
  storage_by_name_.try_emplace(variable.name, &stored);
  if (space == VariableSpace::Constant) constants_.push_back({address, variable.size()});
}

void LinkedProgram::initialize(const ptx::Module& module, const ptx::Variable& variable, const AddressSpace& memory) {
  const Variable* stored = storage(variable);
  if (!stored || variable.initializer.empty()) return;
  const Span span = memory.find(stored->address);
  const uint32_t element_bytes = ptx::size_of(variable.type);
  if (!span.holds(stored->address, stored->size)) throw LoadError("no memory for the variable " + variable.name);
  if (variable.initializer.size() * element_bytes > stored->size)
    throw LoadError(variable.name + " has too many initialisers");
  std::byte* next = span.at(stored->address);
  for (const ptx::Initializer& element : variable.initializer) {
    uint64_t bits = evaluate(module, variable, element);
    if (element.mask != 0) bits = (bits & element.mask) >> std::countr_zero(element.mask);
    std::memcpy(next, &bits, std::min<size_t>(element_bytes, sizeof bits));
    next += element_bytes;
  }
}

uint64_t LinkedProgram::evaluate(const ptx::Module& module, const ptx::Variable& variable,
                                 const ptx::Initializer& element) {
  const ptx::Operand& value = element.value;
  if (value.is(Kind::Global)) {
    const ptx::Variable& target = resolve(module.variables[value.index]);
    if (const Variable* stored = storage(target)) return stored->address + value.value;
    throw LoadError(variable.name + " holds the address of " + target.name + ", which no module defines");
  }
  if (value.is(Kind::Function)) {
    const uint32_t function = resolve(module, value.index);
    // Such as __cxa_pure_virtual in a vtable: a call through it faults.
    if (function == kNone) return 0;
    functions_in_initializers_.push_back(function);
    return address_of(function);
  }
  return literal_bits(value, variable.type);
}

const Kernel* LinkedProgram::kernel(std::string_view name) {
  const std::lock_guard lock(kernels_mutex_);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return &known->second->kernel();
  for (uint32_t index = 0; index < functions_.size(); ++index) {
    const ptx::Function& function = *functions_[index].function;
    if (function.is_kernel && function.name == name) {
      return &(kernels_[function.name] = std::make_unique<KernelCode>(*this, index))->kernel();
    }
  }
  return nullptr;
}

const Variable* LinkedProgram::variable(std::string_view name) const {
  const auto found = storage_by_name_.find(name);
  return found == storage_by_name_.end() ? nullptr : found->second;
}

const ptx::Variable& LinkedProgram::resolve(const ptx::Variable& declared) const {
  const auto found =
      declared.linkage == Linkage::Internal ? exported_variables_.end() : exported_variables_.find(declared.name);
  return *(found == exported_variables_.end() ? &declared : found->second);
}

const Variable* LinkedProgram::storage(const ptx::Variable& variable) const {
  const auto found = storage_.find(&variable);
  return found == storage_.end() ? nullptr : &found->second;
}

bool LinkedProgram::is_constant(DeviceAddress address) const {
  return std::any_of(constants_.begin(), constants_.end(), [&](const Span& span) { return span.holds(address); });
}

uint32_t LinkedProgram::resolve(const ptx::Module& module, uint32_t function) const {
  const ptx::Function& declared = module.functions[function];
  if (declared.linkage != Linkage::Internal) {
    if (const auto found = exported_functions_.find(declared.name); found != exported_functions_.end())
      return found->second;
  }
  const auto own = function_indices_.find(&declared);
  return own == function_indices_.end() ? kNone : own->second;
}

uint32_t LinkedProgram::function_at(DeviceAddress address) const {
  const uint64_t offset = address - first_address_;
  return offset % kFunctionSpacing == 0 && offset / kFunctionSpacing < functions_.size() ? offset / kFunctionSpacing
                                                                                         : kNone;
}

}  // namespace cuvet::cpu
