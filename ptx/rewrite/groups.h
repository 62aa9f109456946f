#pragma once

#include <map>
#include <set>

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

// The quick tests of a stretch of code.
struct Tests {
  std::vector<Group> groups;
  std::map<uint32_t, uint32_t> group_of;  // by instruction, if it has one group
  std::set<uint32_t> value_tests;         // instructions
};

// Sorts the accesses of consecutive instructions into groups. For each, call add() or join(), and then pass().
class GroupScan {
 public:
  GroupScan(const std::vector<Instruction>& body, const std::vector<Step>& steps) : body_(body), steps_(steps) {}

  void add(uint32_t at);
  // False if the instruction would need a test of its own.
  bool join(uint32_t at);
  void pass(uint32_t at, bool ends_block);

  // The last instruction that begins a group or tests a value; kNone if there is none.
  uint32_t last_test() const { return last_test_; }
  bool tests_value(uint32_t at) const { return tests_.value_tests.contains(at); }
  // Leaves out the members from `end` on.
  Tests take(uint32_t end);

 private:
  // A register's value in a basic block, as a constant distance from some value.
  struct Symbol {
    uint64_t value = 0;
    int64_t offset = 0;
  };
  struct Member {
    uint32_t at = 0;
    uint32_t group = 0;
    int64_t low = 0, high = 0;
    bool counts_on_written = false;
  };

  Symbol symbol_of(const Operand& operand) const;
  Symbol address_of(uint32_t at, const Check& check) const;
  std::optional<Member> find_group(uint32_t at, const Check& check) const;
  uint32_t earliest_place(uint32_t at, const Check& check) const;

  const std::vector<Instruction>& body_;
  const std::vector<Step>& steps_;
  Tests tests_;
  std::vector<Member> members_;
  uint32_t last_test_ = kNone;
  // For the current basic block.
  std::map<uint32_t, Symbol> symbols_;
  std::map<uint32_t, uint32_t> written_at_;
  std::vector<std::pair<uint32_t, Symbol>> open_groups_;
};

}  // namespace cuvet::ptx
