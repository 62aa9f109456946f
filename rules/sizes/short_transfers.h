#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "rules/rule.h"
#include "rules/sizes/short_rows.h"
#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

// Copies and memsets that cover an exact fraction of a buffer. Correct programs make them all the time, so each is
// kept until something shows that the rest was meant too: a kernel reads it, or it is produced and then never used.
class ShortTransfers {
 public:
  struct Verdict {
    SizeMistake mistake;
    std::string consequence;
    Location location;  // of the consequence, if it has one
    Allocation* allocation = nullptr;
  };

  ShortTransfers(Run& run, std::function<Finding*(const Verdict&)> accept) : run_(run), accept_(std::move(accept)) {}

  void observe(const Call& call);
  Finding* explain(const BadAccess& uninitialized_read);
  void finish();

 private:
  struct Short {
    Place place;
    Side side;
    std::optional<Side> peer;
    std::uint64_t whole = 0;      // the bytes that it could have covered; in a 2D transfer, of one row
    bool written_before = false;  // the rest had been filled by then
    bool after_scalar = false;    // the host had just fetched what may be a length
    bool used_later = false;      // a kernel got the buffer afterwards
  };
  struct Suspicion {
    SizeMistake mistake;
    bool spelled = false;       // the source proves it
    bool peer_agrees = false;   // the other buffer is exactly as large as the whole
    bool count_agrees = false;  // the kernel is given the whole's count, and not the part's
  };

  void note_transfer(const Call& call, const Side& side, Allocation& allocation);
  void judge_fetch(const Call& call, const Side& side, Allocation& allocation);
  void note_launch(const Call& call, const Launch& launch);
  std::optional<Suspicion> suspect(const Short& part, Allocation& allocation, const LaunchRecord* launch);
  bool is_spelled(const Short& part, const Allocation& allocation, const SizeMistake& mistake);
  void judge_fill(AllocationId id, const Call& call, const Launch& operation);
  bool was_produced(const Short& read, const Allocation& allocation, const Suspicion& suspicion);
  bool judge_single_element(const Short& read, Allocation& allocation);
  void settle_rows(AllocationId id);
  void settle(AllocationId id);

  Run& run_;
  std::function<Finding*(const Verdict&)> accept_;
  std::unordered_map<AllocationId, Short> fills_, reads_;
  ShortRows rows_;
  std::set<AllocationId> variables_;  // among the fills, those that kernels reach by name
  CallId last_launch_ = 0, last_scalar_read_ = 0;
  Budget budget_;
};

}  // namespace cuvet::rules
