#pragma once

#include <map>
#include <set>

#include "interposer/checks/checked_module.h"

namespace cuvet::checks {

// Rewritten PTX for the driver to compile and link.
struct Part {
  std::vector<std::string> texts;
  std::vector<ptx::Checks> checks;
  std::uint32_t function_registers = 0;  // the most that a device function may use
  bool recurses = false;                 // so the driver cannot tell how much stack it needs
};

// Splits device code into parts that are compiled apart, so that only the kernels that are launched cost anything.
// Kernels that use the program's variables or function pointers must see each other's, and form one shared part. Any
// other kernel is a part of its own.
class ProgramParts {
 public:
  // `registers` has the count of each kernel's original code, where that is known. Throws ptx::Error.
  ProgramParts(const Policy& policy, std::vector<ptx::Module> units, std::map<std::string, std::uint32_t> registers);

  bool is_shared(const std::string& kernel) const { return is_whole_ || shared_kernels_.contains(kernel); }
  // Whether the shared part also has it with limits for a parameter, under the name with ptx::kTwinSuffix.
  bool has_twin(const std::string& kernel) const { return twinned_kernels_.contains(kernel); }
  // Whether the shared part has a kernel to check. If so, it replaces the program's variables too.
  bool needs_shared_part() const;

  // Both throw ptx::Error.
  Part shared_part() const;
  Part own_part(const std::string& kernel, std::uint32_t registers,
                const std::optional<ptx::Tailoring>& tailoring) const;

 private:
  void choose_twins();
  Part rewrite(std::vector<ptx::Module> units, const std::map<std::string, std::uint32_t>& registers,
               const std::optional<ptx::Tailoring>& tailoring) const;

  const Policy& policy_;
  std::vector<ptx::Module> units_;
  std::map<std::string, std::uint32_t> registers_;
  bool is_whole_ = false;  // it cannot be split
  std::set<std::string> shared_kernels_, twinned_kernels_;
};

// The most registers that a checked kernel may use and still launch wherever the original did, with nearly as many
// blocks at a time. Either number is 0 if it is not known.
std::uint32_t register_limit(const ptx::Module& module, const ptx::Function& kernel, std::uint32_t original_registers,
                             std::uint32_t block_threads);

}  // namespace cuvet::checks
