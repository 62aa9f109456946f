#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "rules/rule.h"
#include "rules/sizes/short_transfers.h"
#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

// What the rules about sizes share: they trace an overrun or an unfilled part back to the call that was given the
// size, and differ in which mistakes they take and how they word them.
class SizeRule : public Rule {
 public:
  explicit SizeRule(const Setup& setup);

  Finding* explain_call(const Call& call) override;
  Finding* explain_access(const BadAccess& access) override;
  Finding* explain_host_fault(const HostFault& fault, const Call* inside) override;
  void observe(const Call& call) override;
  void finish() override { short_transfers_.finish(); }

 protected:
  virtual bool takes(const SizeMistake& mistake) const = 0;
  virtual std::string message(const SizeMistake& mistake) const = 0;
  // Without the places, which are appended.
  virtual std::string remedy(const SizeMistake& mistake) const = 0;

 private:
  struct Spread {
    std::string remedy;
    std::size_t places = 0;         // others that have the same size
    std::set<std::uint32_t> lines;  // of those in the same file
  };

  struct MissingPart {
    Address begin = 0, end = 0;
    Finding* cause = nullptr;
  };

  Finding* blame(const std::optional<SizeMistake>& mistake);
  Finding& describe(const Key& key, const SizeMistake& mistake);
  Finding* blame_with_siblings(const BadAccess& access);
  Finding* explain_unfilled(const BadAccess& access);
  Finding* explain_stray(const Call& call, const Side& side);
  Finding* cause_of_stray(const Pointer& pointer) const;
  void adopt(Finding& finding, const SizeMistake& mistake);
  void spread(Finding& finding, const Place& place);

  ShortTransfers short_transfers_;
  std::unordered_map<const Finding*, Spread> spreads_;
  std::deque<MissingPart> missing_parts_;  // of the latest buffers that are too small
  Budget budget_;
};

}  // namespace cuvet::rules
