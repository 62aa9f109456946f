#include "interposer/cpu/device/graph.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "interposer/cpu/device/failure.h"

namespace cuvet::cpu {
namespace {

Work clone_work(const Work& work) {
  const auto* child = std::get_if<GraphWork>(&work);
  return child != nullptr ? GraphWork{child->graph->clone()} : work;
}

}  // namespace

cudaGraphNodeType Node::type() const {
  constexpr std::array<cudaGraphNodeType, std::variant_size_v<Work>> kByAlternative{
      cudaGraphNodeTypeEmpty,    cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy,      cudaGraphNodeTypeMemset,
      cudaGraphNodeTypeHost,     cudaGraphNodeTypeGraph,  cudaGraphNodeTypeEventRecord, cudaGraphNodeTypeWaitEvent,
      cudaGraphNodeTypeMemAlloc, cudaGraphNodeTypeMemFree};
  return kByAlternative[work.index()];
}

Node* Graph::add(Work work, std::span<Node* const> dependencies) {
  auto node = std::make_unique<Node>(Node{.graph = this, .work = std::move(work)});
  for (Node* dependency : dependencies) add_edge(dependency, node.get());
  return nodes_.emplace_back(std::move(node)).get();
}

void Graph::remove(Node* node) {
  for (const auto& other : nodes_) std::erase(other->dependencies, node);
  std::erase_if(nodes_, [&](const auto& other) { return other.get() == node; });
}

void Graph::add_edge(Node* from, Node* to) const {
  require(required(from).graph == this && required(to).graph == this && from != to);
  require(std::find(to->dependencies.begin(), to->dependencies.end(), from) == to->dependencies.end());
  to->dependencies.push_back(from);
}

void Graph::remove_edge(Node* from, Node* to) const {
  require(required(to).graph == this && std::erase(to->dependencies, from) == 1);
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> all;
  all.reserve(nodes_.size());
  for (const auto& node : nodes_) all.push_back(node.get());
  return all;
}

std::vector<Node*> Graph::in_running_order() const {
  std::vector<Node*> order;
  std::unordered_map<Node*, std::vector<Node*>> dependents;
  std::unordered_map<Node*, std::size_t> met;
  for (Node* node : nodes()) {
    for (Node* dependency : node->dependencies) dependents[dependency].push_back(node);
    if (node->dependencies.empty()) order.push_back(node);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (Node* dependent : dependents[order[next]]) {
      if (++met[dependent] == dependent->dependencies.size()) order.push_back(dependent);
    }
  }
  require(order.size() == nodes_.size());
  return order;
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  std::unordered_map<const Node*, Node*> clones;
  for (Node* node : nodes()) {
    clones[node] = copy->add(clone_work(node->work), {});
    clones[node]->original = node;
  }
  for (Node* node : nodes()) {
    for (Node* dependency : node->dependencies) clones[node]->dependencies.push_back(clones[dependency]);
  }
  return copy;
}

Node& Graph::clone_of(const Node* original) const {
  const auto found = std::find_if(nodes_.begin(), nodes_.end(), [&](const auto& n) { return n->original == original; });
  require(original != nullptr && found != nodes_.end());
  return **found;
}

cudaGraphExecUpdateResultInfo Graph::update_from(const Graph& source) {
  if (source.nodes_.size() != nodes_.size()) return {cudaGraphExecUpdateErrorTopologyChanged};
  std::unordered_map<const Node*, Node*> ours;
  for (std::size_t i = 0; i < nodes_.size(); ++i) ours[source.nodes_[i].get()] = nodes_[i].get();
  for (Node* node : source.nodes()) {
    const auto handle = reinterpret_cast<cudaGraphNode_t>(node);
    const std::vector<Node*>& edges = ours[node]->dependencies;
    if (!std::equal(edges.begin(), edges.end(), node->dependencies.begin(), node->dependencies.end(),
                    [&](const Node* own, const Node* theirs) { return own == ours[theirs]; })) {
      return {cudaGraphExecUpdateErrorTopologyChanged, handle};
    }
    if (ours[node]->type() != node->type()) return {cudaGraphExecUpdateErrorNodeTypeChanged, handle};
  }
  for (Node* node : source.nodes()) ours[node]->work = clone_work(node->work);
  return {cudaGraphExecUpdateSuccess};
}

}  // namespace cuvet::cpu
