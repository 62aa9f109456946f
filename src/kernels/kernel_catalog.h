#pragma once

// Answers the rules' questions about the kernels of one process. Nothing is parsed until a rule asks.

#include <memory>
#include <string>

#include "interposer/events.h"
#include "rules/kernel_info.h"

namespace cuvet {

class KernelCatalog : public KernelInfo {
 public:
  KernelCatalog();
  ~KernelCatalog() override;

  void observe(const Event& event);

  // As the user wrote it. This reads no PTX.
  std::string name(KernelId kernel);

  const KernelSummary& summary(KernelId kernel) override;
  Reach reach(const Launch& launch, std::size_t access) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuvet
