#pragma once

#include "ptx/module.h"

namespace cuvet::ptx {

// True for a trap, a failed assertion and a call to a .noreturn function.
bool never_returns(const Module& module, const Instruction& instruction);

// A function's control-flow graph. Block 0 is the entry, and the last is an empty one that every ret and exit leads to.
// A trap, and a call that never returns, lead nowhere.
class Cfg {
 public:
  struct Block {
    uint32_t begin = 0;  // [begin, end) of the body
    uint32_t end = 0;
    std::vector<uint32_t> successors;  // after a guarded branch: where it goes, then the next block
    std::vector<uint32_t> predecessors;
    uint32_t loop = kNone;  // the innermost that it is in
  };

  struct Loop {
    uint32_t header = 0;
    uint32_t parent = kNone;
    std::vector<uint32_t> blocks;  // inner loops' too, in the order of order()
    bool has_side_entry = false;   // a goto enters it past its header
  };

  Cfg(const Module& module, const Function& function);

  const std::vector<Block>& blocks() const { return blocks_; }
  // Outer loops come before those inside them.
  const std::vector<Loop>& loops() const { return loops_; }
  // The blocks that the entry reaches, each before its successors but for the edges that close loops.
  const std::vector<uint32_t>& order() const { return dominators_.order; }
  uint32_t exit() const { return blocks_.size() - 1; }
  uint32_t block_of(uint32_t instruction) const { return block_of_[instruction]; }
  bool is_reachable(uint32_t block) const { return dominators_.parent[block] != kNone; }
  bool in_loop(uint32_t block) const { return blocks_[block].loop != kNone; }
  bool loop_contains(uint32_t loop, uint32_t block) const;

  // Whether every path from the entry to block `b` passes through `a`, and every path from `b` to the exit.
  // Both hold for a == b, and neither where there is no such path.
  bool dominates(uint32_t a, uint32_t b) const { return dominators_.is_above(a, b); }
  bool post_dominates(uint32_t a, uint32_t b) const { return post_dominators_.is_above(a, b); }
  // The entry is its own; kNone for a block that is not reached.
  uint32_t immediate_dominator(uint32_t block) const { return dominators_.parent[block]; }

 private:
  using Edges = std::vector<uint32_t> Block::*;

  struct DominatorTree {
    std::vector<uint32_t> order;
    std::vector<uint32_t> rank;  // in `order`
    std::vector<uint32_t> parent;
    std::vector<uint32_t> first;  // a subtree is numbered [first, first + size)
    std::vector<uint32_t> size;

    void build(const std::vector<Block>& blocks, uint32_t root, Edges forward, Edges backward);
    uint32_t common_ancestor(uint32_t a, uint32_t b) const;
    void number();
    bool is_above(uint32_t a, uint32_t b) const { return parent[b] != kNone && first[b] - first[a] < size[a]; }
  };

  void split(const Module& module, const Function& function);
  void link(const Module& module, const Function& function);
  void find_loop(uint32_t header);

  std::vector<Block> blocks_;
  std::vector<uint32_t> block_of_;
  std::vector<Loop> loops_;
  DominatorTree dominators_;
  DominatorTree post_dominators_;
};

}  // namespace cuvet::ptx
