#include "src/debuginfo/object.h"

#include <algorithm>

#include "src/debuginfo/machine_code.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"

namespace cuvet::debuginfo {
namespace {

// Adds the second argument of each registration call in a function that nvcc generated.
void add_registered(Object& object, const Range& function, std::unordered_set<Address>& entities) {
  std::array<Address, kRegisterCount> constants{};
  for (const Instruction& instruction : Instructions(object, function)) {
    if (instruction.is_call() || instruction.is_jump()) {
      if (is_one_of(callee_of(object, instruction).name, {"__cudaRegisterFunction", "__cudaRegisterVar"})) {
        entities.insert(constants[kRsi]);
      }
      continue;
    }
    const auto to = instruction.register_at(0);
    if (!to) continue;
    const ZydisDecodedOperand& source = instruction.operands[1];
    if (instruction.is(ZYDIS_MNEMONIC_LEA)) constants[*to] = instruction.absolute(source).value_or(0);
    if (!instruction.is(ZYDIS_MNEMONIC_MOV)) continue;
    if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      constants[*to] = source.imm.value.u;
    } else if (const auto from = instruction.register_at(1)) {
      constants[*to] = constants[*from];
    } else {
      const Symbol* import = object.import_at(instruction.absolute(source).value_or(0));
      constants[*to] = import != nullptr ? import->range.begin : 0;
    }
  }
}

}  // namespace

Object::Object(const ObjectLoaded& loaded) : path_(loaded.path), owner_(owner_of_object(loaded)), file_(path_) {}

const ElfFile& Object::debug_file() {
  if (!separate_debug_file_) {
    separate_debug_file_ = owner_ != Owner::User || file_.has_debug_info() ? nullptr : file_.find_debug_file();
  }
  return *separate_debug_file_ ? **separate_debug_file_ : file_;
}

DebugInfo& Object::debug_info() {
  if (!debug_info_) debug_info_.emplace(owner_ == Owner::User ? debug_file().handle() : nullptr, file_);
  return *debug_info_;
}

const std::vector<Symbol>& Object::symbols() {
  if (!symbols_) {
    symbols_ = debug_file().symbols(SHT_SYMTAB);
    if (symbols_->empty()) symbols_ = file_.symbols(SHT_DYNSYM);
  }
  return *symbols_;
}

const Symbol* Object::symbol_at(Address address) { return find_around(symbols(), address); }

const Symbol* Object::import_at(Address slot) {
  if (!imports_) imports_ = file_.imports();
  const auto found = imports_->find(slot);
  return found != imports_->end() ? &found->second : nullptr;
}

bool Object::stands_for_device_entity(Address address) {
  if (!device_entities_) {
    device_entities_.emplace();
    for (const Symbol& symbol : symbols()) {
      if (symbol.function && contains_any(symbol.name, {"__cudaRegisterAll", "__nv_cudaEntityRegisterCallback"})) {
        add_registered(*this, symbol.range, *device_entities_);
      }
    }
    device_entities_->erase(0);
  }
  return device_entities_->contains(address);
}

}  // namespace cuvet::debuginfo
