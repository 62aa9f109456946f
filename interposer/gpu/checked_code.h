#pragma once

// Checked copies of the program's kernels. The program keeps the handles of the originals, and a launch swaps them.

#include <map>

#include "interposer/checks/program_parts.h"
#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/kernels.h"

namespace cuvet::gpu {

// Why a kernel runs without checks.
struct Uncheckable {
  std::string reason;
  std::string remedy = "leave it out with --skip-kernel";
};

// A checks::Part, compiled and loaded. Thread-safe.
class LoadedPart {
 public:
  // Throws Uncheckable.
  LoadedPart(checks::Part part, const std::string& device_runtime);
  LoadedPart(const LoadedPart&) = delete;
  ~LoadedPart();

  CUlibrary library() const { return library_; }
  std::span<const ptx::Limit> limits_of(const std::string& kernel) const;
  // In `context`, which is current, and ready to launch. Throws Uncheckable.
  CUfunction function(CheckedContext& context, const std::string& kernel);

 private:
  std::vector<ptx::Checks> checks_;
  bool recurses_;
  std::string cubin_;
  CUlibrary library_ = nullptr;
  std::mutex mutex_;
  std::set<std::uint64_t> bound_contexts_;
};

// The PTX of one of the program's modules, read when it is first needed. Thread-safe.
class CheckedCode {
 public:
  static CheckedCode& of(Module& module);

  // Throws Uncheckable if it is known already that the kernel cannot be checked.
  void expect_checkable(const std::string& kernel);
  // The part that has the kernel; null if it needs none. A shared part ignores the tailoring. Throws Uncheckable.
  std::shared_ptr<LoadedPart> part_for(const KernelSeen& kernel, const std::optional<ptx::Tailoring>& tailoring);
  bool is_shared(const std::string& kernel) const { return parts_ && parts_->is_shared(kernel); }
  bool has_twin(const std::string& kernel) const { return parts_ && parts_->has_twin(kernel); }
  // The library whose variables stand in for the module's, or null.
  CUlibrary variables();

 private:
  void read(const Module& module);
  std::shared_ptr<LoadedPart> shared_part();

  std::once_flag read_;
  std::optional<Uncheckable> problem_;  // with the whole module
  std::optional<checks::ProgramParts> parts_;
  std::string device_runtime_;  // the cubin of libcudadevrt, if the module launches kernels from the device

  std::once_flag shared_made_;
  std::optional<Uncheckable> shared_problem_;
  std::shared_ptr<LoadedPart> shared_;
};

}  // namespace cuvet::gpu
