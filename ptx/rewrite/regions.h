// A region is a stretch of code that can be run again from its start. Its quick checks only gather their results in a
// predicate, which holds back its accesses; one branch then leads a thread that failed to a careful copy of the region.
// So loads stay in one basic block, where ptxas can overlap them.
#pragma once

#include <set>

#include "ptx/rewrite/counted_loop.h"
#include "ptx/rewrite/facts.h"
#include "ptx/rewrite/plan.h"

namespace cuvet::ptx {

// Accesses at constant distances from each other, which one test covers.
struct Group {
  uint32_t leader = 0;  // the first one's instruction
  const Check* check = nullptr;
  int64_t low = 0, high = 0;  // the bytes that they touch, from the leader's address
  uint32_t place = 0;         // the instruction that the test comes before
  bool counts_on_written = false;
  bool has_many_peers = false;  // with the same extent, which makes a limit worth computing
  bool is_hoisted = false;      // out of the region's counted loop
  // Its address depends on a load in the region. It has a predicate of its own, or later loads would wait for that one.
  bool is_late = false;
};

struct Region {
  uint32_t begin = 0, end = 0;
  uint32_t decision = 0;  // the instruction that the branch comes before; those from it to `end` need no further test
  // The instruction at `decision` is an atomic, whose memory is compared with the pattern before the branch.
  bool tests_atomic = false;
  std::vector<Group> groups;
  std::vector<uint32_t> saved;              // the registers that the careful copy needs as they were
  std::set<uint32_t> value_tests;           // instructions
  std::set<uint32_t> nan_tests;             // instructions whose result is tested for the loads that flow into it
  std::map<uint32_t, uint32_t> group_of;    // by instruction, if it has one group
  std::optional<CountedLoop> counted_loop;  // from `begin` to `end`
  bool has_loop = false;
  bool loop_may_run_away = false;  // a branch in it depends on a load that may be held back
};

// Regions that cover every check, in order.
std::vector<Region> find_regions(const Flow& flow, const std::vector<Step>& steps);

}  // namespace cuvet::ptx
