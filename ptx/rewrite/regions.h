// A region is a stretch of code that can be run again from its start. Its quick checks only gather their results in a
// predicate, which holds back its accesses; one branch then leads a thread that failed to a careful copy of the region.
// So loads stay in one basic block, where ptxas can overlap them.
#pragma once

#include "ptx/rewrite/counted_loop.h"
#include "ptx/rewrite/facts.h"
#include "ptx/rewrite/groups.h"

namespace cuvet::ptx {

struct Region : Tests {
  uint32_t begin = 0, end = 0;
  uint32_t decision = 0;  // the instruction that the branch comes before; those from it to `end` need no further test
  std::vector<uint32_t> saved;              // the registers that the careful copy needs as they were
  std::set<uint32_t> nan_tests;             // instructions whose result is tested for the loads that flow into it
  std::optional<CountedLoop> counted_loop;  // from `begin` to `end`
  bool has_loop = false;
  bool loop_may_run_away = false;  // a branch in it depends on a load that may be held back
};

// Regions that cover every check, in order.
std::vector<Region> find_regions(const Flow& flow, const std::vector<Step>& steps);

}  // namespace cuvet::ptx
