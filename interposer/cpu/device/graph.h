#pragma once

#include <memory>
#include <span>
#include <vector>

#include "interposer/cpu/device/work.h"

namespace cuvet::cpu {

struct Node {
  Graph* graph = nullptr;
  Work work;
  std::vector<Node*> dependencies;
  const Node* original = nullptr;  // what it was cloned from; only compared, since that may be gone
  bool enabled = true;
  std::vector<void*> argument_pointers;  // lent to the program by cudaGraphKernelNodeGetParams

  cudaGraphNodeType type() const;
};

// An executable graph is a clone. As in CUDA, one graph is not for several threads at once.
class Graph {
 public:
  Node* add(Work work, std::span<Node* const> dependencies);
  void remove(Node* node);
  void add_edge(Node* from, Node* to) const;
  void remove_edge(Node* from, Node* to) const;

  // In the order of their creation.
  std::vector<Node*> nodes() const;
  // Each after its dependencies. Fails where they form a cycle.
  std::vector<Node*> in_running_order() const;

  std::shared_ptr<Graph> clone() const;
  Node& clone_of(const Node* original) const;
  // Takes the work of a graph with the same shape; otherwise changes nothing.
  cudaGraphExecUpdateResultInfo update_from(const Graph& source);

 private:
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace cuvet::cpu
