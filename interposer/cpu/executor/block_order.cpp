#include <algorithm>

#include "interposer/cpu/executor/routine.h"

namespace cuvet::cpu {
namespace {

using ptx::kNone;

class BlockOrder {
 public:
  explicit BlockOrder(std::vector<DraftBlock>& blocks) : blocks_(blocks), nodes_(blocks.size()) {}

  void apply() {
    search();
    // Inner loops come first, as their headers were entered last.
    std::for_each(preorder_.rbegin(), preorder_.rend(), [&](uint32_t header) { collect_loop(header); });
    for (const uint32_t block : preorder_) set_key(block);
    std::vector<uint32_t> order = preorder_;
    sort(order);
    add_latches(order);
    sort(order);
    renumber(order);
  }

 private:
  struct Node {
    uint32_t entered = kNone, left = kNone;  // Times in the depth-first search.
    std::vector<uint32_t> predecessors;
    std::vector<uint32_t> back_edges;  // Their sources; a block that has any is a loop's header.
    uint32_t header = kNone;           // Of the innermost loop around it, other than its own.
    std::vector<uint32_t> key;         // Ranks of the headers around it, outermost first, and then its own.
  };

  void search() {
    uint32_t clock = 0;
    std::vector<std::pair<uint32_t, unsigned>> stack;
    const auto enter = [&](uint32_t block) {
      nodes_[block].entered = clock++;
      preorder_.push_back(block);
      stack.emplace_back(block, 0);
    };
    for (enter(0); !stack.empty();) {
      const uint32_t block = stack.back().first;
      const unsigned edge = stack.back().second++;
      if (edge == 2) {
        nodes_[block].left = clock++;
        stack.pop_back();
      } else if (const uint32_t successor = edge == 0 ? blocks_[block].taken : blocks_[block].next;
                 successor != kNone) {
        Node& node = nodes_[successor];
        node.predecessors.push_back(block);
        if (node.entered == kNone) {
          enter(successor);
        } else if (node.left == kNone) {
          node.back_edges.push_back(block);
        }
      }
    }
  }

  void collect_loop(uint32_t header) {
    const Node& head = nodes_[header];
    for (std::vector<uint32_t> pending = head.back_edges; !pending.empty();) {
      uint32_t block = pending.back();
      pending.pop_back();
      while (nodes_[block].header != kNone) block = nodes_[block].header;
      Node& node = nodes_[block];
      if (node.entered <= head.entered || node.left > head.left) continue;
      node.header = header;
      pending.insert(pending.end(), node.predecessors.begin(), node.predecessors.end());
    }
  }

  void set_key(uint32_t block) {
    Node& node = nodes_[block];
    if (node.header != kNone) node.key = nodes_[node.header].key;
    node.key.push_back(kNone - 1 - node.left);
  }

  void sort(std::vector<uint32_t>& order) const {
    std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return nodes_[a].key < nodes_[b].key; });
  }

  // Lanes that took an early backward branch would otherwise start their next iteration without the others.
  void add_latches(std::vector<uint32_t>& order) {
    std::vector<uint32_t> last_in_loop(nodes_.size(), kNone);
    for (const uint32_t block : order) {
      for (uint32_t around = block; around != kNone; around = nodes_[around].header) last_in_loop[around] = block;
    }
    for (const uint32_t header : preorder_) {
      const std::vector<uint32_t> sources = nodes_[header].back_edges;
      if (sources.empty()) continue;
      const uint32_t last = last_in_loop[header];
      const bool ends_inner_loop =
          last != header && (nodes_[last].header != header || !nodes_[last].back_edges.empty());
      if (sources == std::vector{last} && !ends_inner_loop) continue;
      const uint32_t latch = blocks_.size();
      for (const uint32_t source : sources) {
        if (blocks_[source].taken == header) blocks_[source].taken = latch;
        if (blocks_[source].next == header) blocks_[source].next = latch;
      }
      blocks_.push_back({.next = header});
      nodes_.push_back({.key = nodes_[header].key});
      nodes_.back().key.push_back(kNone);
      order.push_back(latch);
    }
  }

  void renumber(const std::vector<uint32_t>& order) {
    std::vector<uint32_t> position(blocks_.size(), kNone);
    for (uint32_t at = 0; at < order.size(); ++at) position[order[at]] = at;
    std::vector<DraftBlock> ordered;
    for (const uint32_t index : order) {
      DraftBlock& block = ordered.emplace_back(std::move(blocks_[index]));
      if (block.taken != kNone) block.taken = position[block.taken];
      if (block.next != kNone) block.next = position[block.next];
    }
    blocks_ = std::move(ordered);
  }

  std::vector<DraftBlock>& blocks_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> preorder_;
};

}  // namespace

void order_blocks(Draft& draft) { BlockOrder(draft.blocks).apply(); }

}  // namespace cuvet::cpu
