#pragma once

#include <map>

#include "ptx/rewrite/facts.h"
#include "ptx/rewrite/plan.h"

namespace cuvet::ptx {

// Picks the pointer whose bounds each global access is checked against, and looks each up once.
class Lookups {
 public:
  Lookups(Function& function, const Flow& flow, const Origins& origins, Support& support, bool takes_limits)
      : function_(function), flow_(flow), origins_(origins), support_(support), takes_limits_(takes_limits) {}

  struct Found {
    Extent extent;
    bool is_root = false;  // the pointer is the address's only root
  };
  Found request(uint32_t at, const MemoryAccess& access);

  // Once all requests are made.
  void choose_places();
  void emit_before(uint32_t at, Builder& code);

 private:
  struct Anchor {
    Operand source;  // a register, a constant, or the Address of a parameter
    Extent extent;
    bool may_be_window = false;  // a generic pointer, which may point into shared or local memory
    std::vector<uint32_t> users;
  };

  struct Place {
    const Anchor* anchor = nullptr;
    uint32_t definition = kNone;  // of its register
  };

  Operand trace(Operand address) const;
  std::optional<Operand> root_source(const Root& root) const;
  std::optional<uint32_t> given_argument(const Operand& source);
  uint32_t latest_place(const Anchor& anchor, uint32_t definition) const;
  void emit(const Place& place, Builder& code);
  void widen_for_windows(const Anchor& anchor, Builder& code);

  Function& function_;
  const Flow& flow_;
  const Origins& origins_;
  Support& support_;
  const bool takes_limits_;
  uint32_t given_count_ = 0;
  std::map<std::tuple<Operand::Kind, uint32_t, int64_t>, Anchor> anchors_;
  std::map<uint32_t, const Anchor*> used_by_;
  std::multimap<uint32_t, Place> places_;
};

}  // namespace cuvet::ptx
