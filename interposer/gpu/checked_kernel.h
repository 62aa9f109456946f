#pragma once

#include "interposer/gpu/checked_code.h"

namespace cuvet::gpu {

// A kernel's checked copies. Those tailored to a launch are quicker; the general one looks its bounds up each time that
// it runs.
class CheckedKernel : public std::enable_shared_from_this<CheckedKernel> {
 public:
  struct Copy {
    CUfunction function = nullptr;  // null if the original is to run
    std::size_t limit_count = 0;
    std::shared_ptr<const Uncheckable> problem;  // why there is no function, unless none is wanted
    std::unique_lock<std::mutex> loading;        // of its context, if it has just been loaded
  };

  CheckedKernel(const Kernel& kernel, CheckedCode& code)
      : kernel_(kernel),
        code_(code),
        is_shared_(code.is_shared(kernel.seen.name)),
        can_be_tailored_(!is_shared_ || code.has_twin(kernel.seen.name)) {}

  const Kernel& original() const { return kernel_; }
  bool is_shared() const { return is_shared_; }
  bool can_be_tailored() const { return can_be_tailored_; }
  // Publishes the kernel again, as one that ran without checks.
  void report_unchecked(const Uncheckable& problem);

  // The best copy for a launch that runs now, and its limits. It loads one only if the device comes to rest.
  Copy copy_to_run(CheckedContext& context, const Launch& launch, bool can_tailor, ptx::protocol::Bounds* limits);

  // These two may load the copy, which waits for the device.
  Copy general_copy(CheckedContext& context);
  // Fills in `limits`, if the copy takes any.
  Copy tailored_copy(CheckedContext& context, const Launch& launch, ptx::protocol::Bounds* limits);

  // These two give nothing if the copy would have to be loaded.
  std::optional<Copy> loaded_general_copy(CheckedContext& context);
  std::optional<Copy> loaded_tailored_copy(CheckedContext& context, const Launch& launch,
                                           ptx::protocol::Bounds* limits);

 private:
  struct Loaded {
    CUfunction function = nullptr;
    std::uint64_t attributes_seen = 0;
    std::shared_ptr<const Uncheckable> problem;
  };
  struct Variant {
    std::optional<ptx::Tailoring> tailoring;
    std::string name;                  // of its function
    std::shared_ptr<LoadedPart> part;  // null if the original is to run
    std::shared_ptr<const Uncheckable> problem;
    std::span<const ptx::Limit> limits;
    std::map<std::uint64_t, Loaded> loaded;  // by context
  };

  std::optional<Copy> if_loaded(Variant* variant, CheckedContext& context);
  Variant make_variant(const std::optional<ptx::Tailoring>& tailoring) const;
  // These compile it if need be, with `mutex_` held. Null if the launch is one that the original refuses.
  Variant* general_variant();
  Variant* tailored_variant(CheckedContext& context, const Launch& launch, ptx::protocol::Bounds* limits);
  Variant* fitting(CheckedContext& context, const Launch& launch, ptx::protocol::Bounds* limits);
  Copy ready(Variant& variant, CheckedContext& context);

  const Kernel& kernel_;
  CheckedCode& code_;
  const bool is_shared_, can_be_tailored_;
  std::mutex mutex_;
  std::optional<Variant> general_;
  std::vector<Variant> tailored_;
  std::atomic<std::uint64_t> busy_launches_ = 0;  // that could not load the copy which they wanted
  std::atomic<bool> ran_unchecked_ = false;
};

// Makes each copy take its original's attributes again before it next runs.
void note_attribute_change();

}  // namespace cuvet::gpu
