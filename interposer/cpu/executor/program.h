// Linking: what each module's names stand for, and each kernel's shared memory and decoded functions.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "interposer/cpu/executor/address_space.h"
#include "interposer/cpu/executor/routine.h"

namespace cuvet::cpu {

// The system's part of shared memory, which precedes the program's as on an H100.
inline constexpr uint32_t kReservedSharedBytes = 1024;

class LinkedProgram final : public Program {
 public:
  LinkedProgram(std::vector<std::shared_ptr<const ptx::Module>> modules, Services& services,
                const AddressSpace& memory);
  ~LinkedProgram() override;

  const Kernel* kernel(std::string_view name) override;
  const Variable* variable(std::string_view name) const override;

  // The definition that a module's variable stands for, or the declaration itself if there is none.
  const ptx::Variable& resolve(const ptx::Variable& declared) const;
  // Of a resolved variable; null unless it is defined in global or constant memory.
  const Variable* storage(const ptx::Variable& variable) const;
  bool is_constant(DeviceAddress address) const;

  // An index into functions(), or kNone if no module defines it.
  uint32_t resolve(const ptx::Module& module, uint32_t function) const;
  const std::vector<Definition>& functions() const { return functions_; }
  const std::vector<uint32_t>& functions_in_initializers() const { return functions_in_initializers_; }
  DeviceAddress address_of(uint32_t function) const { return first_address_ + function * kFunctionSpacing; }
  // kNone if no function is there.
  uint32_t function_at(DeviceAddress address) const;

 private:
  static constexpr uint64_t kFunctionSpacing = 16;

  void collect_definitions(const ptx::Module& module);
  void allocate(const ptx::Variable& variable, Services& services);
  void initialize(const ptx::Module& module, const ptx::Variable& variable, const AddressSpace& memory);
  uint64_t evaluate(const ptx::Module& module, const ptx::Variable& variable, const ptx::Initializer& element);

  std::vector<std::shared_ptr<const ptx::Module>> modules_;
  std::vector<Definition> functions_;
  std::unordered_map<const ptx::Function*, uint32_t> function_indices_;
  std::unordered_map<std::string_view, uint32_t> exported_functions_;
  std::unordered_map<std::string_view, const ptx::Variable*> exported_variables_;
  std::unordered_map<const ptx::Variable*, Variable> storage_;
  std::unordered_map<std::string_view, const Variable*> storage_by_name_;
  std::vector<Span> constants_;
  std::vector<uint32_t> functions_in_initializers_;
  DeviceAddress first_address_ = 0;

  std::mutex kernels_mutex_;
  std::unordered_map<std::string_view, std::unique_ptr<KernelCode>> kernels_;
};

// Shared variables lie differently in each kernel, so each decodes the functions that it calls for itself.
class KernelCode {
 public:
  KernelCode(const LinkedProgram& program, uint32_t entry);

  const Kernel& kernel() const { return kernel_; }
  const LinkedProgram& program() const { return program_; }
  uint32_t entry() const { return entry_; }
  uint32_t dynamic_shared_offset() const { return dynamic_shared_offset_; }
  // Of a resolved variable; empty if no function that the kernel can reach names it.
  std::optional<uint32_t> shared_offset(const ptx::Variable& variable) const;

  const Routine& routine(uint32_t function) {
    const Routine* decoded = routines_[function].load(std::memory_order_acquire);
    return decoded ? *decoded : decode(function);
  }

 private:
  void lay_out_shared();
  const Routine& decode(uint32_t function);

  const LinkedProgram& program_;
  uint32_t entry_;
  Kernel kernel_;
  std::unordered_map<const ptx::Variable*, uint32_t> shared_offsets_;
  uint32_t dynamic_shared_offset_ = 0;

  std::vector<std::atomic<const Routine*>> routines_;
  std::mutex decode_mutex_;
  std::deque<Routine> decoded_;
};

// The bits that a literal has as an operand or initialiser of `type`.
uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type);

}  // namespace cuvet::cpu
