#include "ptx/analysis/cfg.h"

#include <algorithm>
#include <utility>

namespace cuvet::ptx {
namespace {

bool ends_block(const Module& module, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  return opcode == Opcode::Bra || opcode == Opcode::Brx || opcode == Opcode::Ret || opcode == Opcode::Exit ||
         never_returns(module, instruction);
}

std::vector<uint32_t> reverse_postorder(const std::vector<Cfg::Block>& blocks, uint32_t root,
                                        std::vector<uint32_t> Cfg::Block::*edges) {
  std::vector<uint32_t> order;
  std::vector<bool> seen(blocks.size());
  std::vector<std::pair<uint32_t, size_t>> path = {{root, 0}};
  seen[root] = true;
  while (!path.empty()) {
    const uint32_t block = path.back().first;
    const std::vector<uint32_t>& next = blocks[block].*edges;
    if (path.back().second == next.size()) {
      order.push_back(block);
      path.pop_back();
    } else if (const uint32_t child = next[path.back().second++]; !seen[child]) {
      seen[child] = true;
      path.emplace_back(child, 0);
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

}  // namespace

bool never_returns(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != Opcode::Call) return instruction.opcode == Opcode::Trap;
  const Operand& target = *Call(instruction).target;
  if (!target.is(Operand::Kind::Function)) return false;
  const Function& callee = module.functions[target.index];
  return callee.name == "__assertfail" || callee.directive("noreturn");
}

Cfg::Cfg(const Module& module, const Function& function) {
  split(module, function);
  link(module, function);
  dominators_.build(blocks_, 0, &Block::successors, &Block::predecessors);
  post_dominators_.build(blocks_, exit(), &Block::predecessors, &Block::successors);
  for (const uint32_t block : order()) find_loop(block);
}

void Cfg::split(const Module& module, const Function& function) {
  std::vector<bool> is_target(function.labels.size());
  const auto mark = [&](const Operand& operand) {
    if (operand.is(Operand::Kind::Label)) is_target[operand.index] = true;
  };
  for (const TargetList& list : function.target_lists) std::for_each(list.targets.begin(), list.targets.end(), mark);
  for (const Instruction& instruction : function.body) {
    if (instruction.opcode == Opcode::Bra) mark(instruction.operands.at(0));
  }
  // The entry stays empty if the body starts with a branch target, so that it is never in a loop.
  blocks_.emplace_back();
  bool has_ended = false;
  for (const Instruction& instruction : function.body) {
    const uint32_t at = block_of_.size();
    if (has_ended || (instruction.opcode == Opcode::Label && is_target[instruction.operands[0].index]))
      blocks_.push_back({at});
    blocks_.back().end = at + 1;
    block_of_.push_back(blocks_.size() - 1);
    has_ended = ends_block(module, instruction);
  }
  const uint32_t end = block_of_.size();
  blocks_.push_back({end, end});
}

void Cfg::link(const Module& module, const Function& function) {
  const std::vector<uint32_t> positions = function.label_positions();
  for (uint32_t from = 0; from < exit(); ++from) {
    const auto add_edge = [&](uint32_t to) {
      if (!blocks_[to].predecessors.empty() && blocks_[to].predecessors.back() == from) return;
      blocks_[from].successors.push_back(to);
      blocks_[to].predecessors.push_back(from);
    };
    const auto add_branch = [&](const Operand& label) {
      if (!label.is(Operand::Kind::Label) || positions[label.index] == kNone)
        throw Error("a branch in " + function.name + " has no label");
      add_edge(block_of_[positions[label.index]]);
    };
    const Instruction* last = blocks_[from].end == 0 ? nullptr : &function.body[blocks_[from].end - 1];
    if (last && last->opcode == Opcode::Bra) add_branch(last->operands[0]);
    if (last && last->opcode == Opcode::Brx) {
      if (last->operands.size() != 2 || !last->operands[1].is(Operand::Kind::TargetList))
        throw Error("a brx in " + function.name + " has no targets");
      for (const Operand& target : function.target_lists[last->operands[1].index].targets) add_branch(target);
    }
    if (last && (last->opcode == Opcode::Ret || last->opcode == Opcode::Exit)) add_edge(exit());
    if (!last || last->guard || !ends_block(module, *last)) add_edge(from + 1);
  }
}

void Cfg::find_loop(uint32_t header) {
  const std::vector<uint32_t>& rank = dominators_.rank;
  std::vector<uint32_t> pending;
  for (const uint32_t latch : blocks_[header].predecessors) {
    if (is_reachable(latch) && rank[latch] >= rank[header]) pending.push_back(latch);
  }
  if (pending.empty()) return;
  const uint32_t index = loops_.size();
  Loop loop{header, blocks_[header].loop, {header}};
  blocks_[header].loop = index;
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (!is_reachable(block) || blocks_[block].loop == index) continue;
    loop.has_side_entry |= !dominates(header, block);
    if (rank[block] < rank[header]) continue;
    blocks_[block].loop = index;
    loop.blocks.push_back(block);
    pending.insert(pending.end(), blocks_[block].predecessors.begin(), blocks_[block].predecessors.end());
  }
  std::sort(loop.blocks.begin(), loop.blocks.end(), [&](uint32_t a, uint32_t b) { return rank[a] < rank[b]; });
  loops_.push_back(std::move(loop));
}

bool Cfg::loop_contains(uint32_t loop, uint32_t block) const {
  uint32_t inner = blocks_[block].loop;
  while (inner != kNone && inner != loop) inner = loops_[inner].parent;
  return inner != kNone;
}

// The iteration of Cooper, Harvey and Kennedy.
void Cfg::DominatorTree::build(const std::vector<Block>& blocks, uint32_t root, Edges forward, Edges backward) {
  order = reverse_postorder(blocks, root, forward);
  rank.assign(blocks.size(), kNone);
  parent.assign(blocks.size(), kNone);
  for (uint32_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
  parent[root] = root;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 1; i < order.size(); ++i) {
      uint32_t above = kNone;
      for (const uint32_t before : blocks[order[i]].*backward) {
        if (parent[before] != kNone) above = above == kNone ? before : common_ancestor(above, before);
      }
      changed |= std::exchange(parent[order[i]], above) != above;
    }
  }
  number();
}

uint32_t Cfg::DominatorTree::common_ancestor(uint32_t a, uint32_t b) const {
  while (a != b) {
    uint32_t& later = rank[a] > rank[b] ? a : b;
    later = parent[later];
  }
  return a;
}

void Cfg::DominatorTree::number() {
  first.assign(parent.size(), 0);
  size.assign(parent.size(), 0);
  for (size_t i = order.size(); i-- > 0;) {
    ++size[order[i]];
    if (i > 0) size[parent[order[i]]] += size[order[i]];
  }
  std::vector<uint32_t> used(parent.size(), 1);
  for (size_t i = 1; i < order.size(); ++i) {
    const uint32_t above = parent[order[i]];
    first[order[i]] = first[above] + used[above];
    used[above] += size[order[i]];
  }
}

}  // namespace cuvet::ptx
