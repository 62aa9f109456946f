#include "interposer/gpu/checked_graph.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "interposer/gpu/checked_kernel.h"
#include "interposer/gpu/checked_launch.h"
#include "interposer/gpu/checked_memory.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/originals.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

// Changing a node costs as much as several of its runs gain.
constexpr unsigned kLaunchesBeforeTailoring = 3;

// The driver knows an executable graph's nodes by those of its source, so the source's destruction is put off.
struct Source {
  explicit Source(CUgraph graph) : handle(graph) {}
  Source(const Source&) = delete;
  ~Source() {
    if (is_destroyed) CUVET_DRIVER(cuGraphDestroy)(handle);
  }

  const CUgraph handle;
  std::atomic<bool> is_destroyed = false;
};

struct Node {
  CUgraphNode handle = nullptr;
  std::weak_ptr<CheckedKernel> kernel;
  CUDA_KERNEL_NODE_PARAMS general{};  // without its arguments
  Launch launch;
  CUfunction function = nullptr;  // what the executable graph has now, with `limits`
  std::vector<ptx::protocol::Bounds> limits;
};

class Replayed {
 public:
  Replayed(CUgraphExec handle, std::shared_ptr<Source> source, std::uint64_t context, std::vector<Node> nodes)
      : handle_(handle), source_(std::move(source)), context_(context), nodes_(std::move(nodes)) {}

  void before_launch() {
    if (++launches_ <= kLaunchesBeforeTailoring) return;
    const std::shared_ptr<CheckedContext> context = CheckedContext::current();
    if (context == nullptr || context->id() != context_) return restore();
    const std::lock_guard lock(mutex_);
    const std::uint64_t version = context->checks().memory_version();
    if (std::exchange(memory_version_, version) == version) return;
    const BesideCaptures beside;
    for (Node& node : nodes_) tailor(node, *context);
  }

  // For good: the program is about to change what the nodes were copied from.
  void restore() {
    const std::lock_guard lock(mutex_);
    const BesideCaptures beside;
    for (Node& node : std::exchange(nodes_, {})) set(node, node.general.func, {});
  }

  bool is_from(CUgraph graph) const { return source_->handle == graph; }
  bool is_in(std::uint64_t context) const { return context_ == context; }
  bool has(CUgraphNode handle) {
    const std::lock_guard lock(mutex_);
    return std::any_of(nodes_.begin(), nodes_.end(), [&](const Node& node) { return node.handle == handle; });
  }

 private:
  void tailor(Node& node, CheckedContext& context) {
    const std::shared_ptr<CheckedKernel> kernel = node.kernel.lock();
    if (kernel == nullptr) return;
    std::array<ptx::protocol::Bounds, ptx::kMaxLimits> limits;
    const CheckedKernel::Copy copy =
        kernel->loaded_tailored_copy(context, node.launch, limits.data()).value_or(CheckedKernel::Copy{});
    if (copy.function == nullptr || !set(node, copy.function, std::span(limits).first(copy.limit_count)))
      set(node, node.general.func, {});
  }

  bool set(Node& node, CUfunction function, std::span<ptx::protocol::Bounds> limits) {
    const auto same = [](const auto& a, const auto& b) { return a.begin == b.begin && a.end == b.end; };
    if (function == node.function &&
        std::equal(limits.begin(), limits.end(), node.limits.begin(), node.limits.end(), same)) {
      return true;
    }
    const std::shared_ptr<CheckedKernel> kernel = node.kernel.lock();
    if (kernel == nullptr) return false;
    std::vector<void*> values;
    for (const Parameter& parameter : kernel->original().seen.parameters)
      values.push_back(&node.launch.arguments[parameter.offset]);
    values.push_back(limits.data());
    CUDA_KERNEL_NODE_PARAMS parameters = node.general;
    parameters.func = function;
    parameters.kernelParams = values.data();
    if (CUVET_DRIVER(cuGraphExecKernelNodeSetParams)(handle_, node.handle, &parameters) != CUDA_SUCCESS) return false;
    node.function = function;
    node.limits.assign(limits.begin(), limits.end());
    return true;
  }

  const CUgraphExec handle_;
  const std::shared_ptr<Source> source_;
  const std::uint64_t context_;
  std::atomic<std::uint64_t> launches_ = 0;
  std::mutex mutex_;
  std::vector<Node> nodes_;
  std::optional<std::uint64_t> memory_version_;
};

struct Graphs {
  std::mutex mutex;
  std::unordered_map<CUgraphExec, std::shared_ptr<Replayed>> replayed;
  std::unordered_map<CUgraph, std::weak_ptr<Source>> sources;
  std::unordered_set<CUgraph> embedded;  // these die with their parent, unseen
};

Graphs& graphs() { return immortal<Graphs>(); }

std::optional<Node> tailorable(CUgraphNode handle, const CheckedContext& context) {
  Node node{handle};
  CUDA_KERNEL_NODE_PARAMS& general = node.general;
  if (CUVET_DRIVER(cuGraphKernelNodeGetParams)(handle, &general) != CUDA_SUCCESS) return std::nullopt;
  const std::shared_ptr<CheckedKernel> kernel = kernel_of_copy(general.func, context);
  if (kernel == nullptr || !kernel->can_be_tailored()) return std::nullopt;
  // Device code may change such a node's arguments.
  CUkernelNodeAttrValue value{};
  CUVET_DRIVER(cuGraphKernelNodeGetAttribute)(handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value);
  if (value.deviceUpdatableKernelNode.deviceUpdatable != 0) return std::nullopt;
  node.kernel = kernel;
  node.function = general.func;
  node.launch.block = {general.blockDimX, general.blockDimY, general.blockDimZ};
  node.launch.arguments = gather_arguments(kernel->original(), general.kernelParams, std::exchange(general.extra, {}));
  general.kern = nullptr;
  return node;
}

std::vector<Node> tailorable_nodes(CUgraph graph, const CheckedContext& context) {
  std::size_t count = 0;
  CUVET_DRIVER(cuGraphGetNodes)(graph, nullptr, &count);
  std::vector<CUgraphNode> handles(count);
  if (count == 0 || CUVET_DRIVER(cuGraphGetNodes)(graph, handles.data(), &count) != CUDA_SUCCESS) return {};
  std::vector<Node> nodes;
  for (CUgraphNode handle : handles) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUVET_DRIVER(cuGraphNodeGetType)(handle, &type);
    // A program could tell that the source of these lives on.
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
        type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      return {};
    }
    if (type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    if (std::optional<Node> node = tailorable(handle, context)) nodes.push_back(std::move(*node));
  }
  return nodes;
}

std::shared_ptr<Replayed> take(CUgraphExec handle) {
  const std::lock_guard lock(graphs().mutex);
  auto entry = graphs().replayed.extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void note_instance(const CUgraphExec* handle, CUgraph graph, std::uint64_t flags) {
  // A handle comes back once its context has been destroyed.
  take(*handle);
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr || !any_copy_loaded() || (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) return;
  std::vector<Node> nodes = tailorable_nodes(graph, *context);
  if (nodes.empty()) return;
  const std::lock_guard lock(graphs().mutex);
  if (graphs().embedded.contains(graph)) return;
  std::weak_ptr<Source>& known = graphs().sources[graph];
  std::shared_ptr<Source> source = known.lock();
  if (source == nullptr) known = source = std::make_shared<Source>(graph);
  graphs().replayed[*handle] = std::make_shared<Replayed>(*handle, std::move(source), context->id(), std::move(nodes));
}

void note_instance_with(const CUgraphExec* handle, CUgraph graph, const CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  note_instance(handle, graph, parameters->flags);
}

bool put_off_destruction(CUgraph graph) {
  std::unique_lock lock(graphs().mutex);
  const auto entry = graphs().sources.extract(graph);
  lock.unlock();
  const std::shared_ptr<Source> source = entry ? entry.mapped().lock() : nullptr;
  if (source != nullptr) source->is_destroyed = true;
  return source != nullptr;
}

void note_embedded(CUgraphNode /*parent*/, const CUgraph* graph) {
  const std::lock_guard lock(graphs().mutex);
  graphs().embedded.insert(*graph);
}

// Graphs are not thread-safe, so only those that a call concerns may be touched.
template <typename Concerns>
std::vector<std::shared_ptr<Replayed>> take_all(Concerns concerns) {
  std::vector<std::shared_ptr<Replayed>> taken;
  const std::lock_guard lock(graphs().mutex);
  std::erase_if(graphs().replayed, [&](const auto& entry) {
    const bool is_concerned = concerns(*entry.second);
    if (is_concerned) taken.push_back(entry.second);
    return is_concerned;
  });
  return taken;
}

template <typename Concerns>
void restore_all(Concerns concerns) {
  for (const std::shared_ptr<Replayed>& replayed : take_all(concerns)) replayed->restore();
}

}  // namespace

CUresult run_graph_launch(const DriverCall& call) {
  // A graph's kernels may be on any device.
  CheckedContext::for_each([](CheckedContext& context) {
    context.forget_reached();
    context.checks().prepare_launch(0);
  });
  std::unique_lock lock(graphs().mutex);
  const auto entry = graphs().replayed.find(call.argument<CUgraphExec>(0));
  const std::shared_ptr<Replayed> replayed = entry != graphs().replayed.end() ? entry->second : nullptr;
  lock.unlock();
  if (replayed != nullptr) replayed->before_launch();
  return forward_making_room(call);
}

std::optional<CUresult> prepare_graph_call(const DriverCall& call) {
  const std::string_view name = call.hook.name;
  if (name == "cuGraphDestroy" && put_off_destruction(call.argument<CUgraph>(0))) return CUDA_SUCCESS;
  if (name == "cuGraphDestroyNode")
    restore_all([&](Replayed& replayed) { return replayed.has(call.argument<CUgraphNode>(0)); });
  // It may be moved into its parent.
  const auto* added =
      name == "cuGraphAddNode" ? call.argument<const CUgraphNodeParams*>(node_argument(call.hook)) : nullptr;
  if (added != nullptr && added->type == CU_GRAPH_NODE_TYPE_GRAPH)
    restore_all([&](const Replayed& replayed) { return replayed.is_from(added->graph.graph); });
  if (name.starts_with("cuGraphExec") || name == "cuGraphNodeSetEnabled") {
    const std::shared_ptr<Replayed> replayed = take(call.argument<CUgraphExec>(0));
    if (replayed != nullptr && name != "cuGraphExecDestroy") replayed->restore();
  }
  return std::nullopt;
}

void forget_graphs_of(CUcontext context) {
  unsigned long long id = 0;
  if (context != nullptr && CUVET_DRIVER(cuCtxGetId)(context, &id) == CUDA_SUCCESS)
    take_all([&](const Replayed& replayed) { return replayed.is_in(id); });
}

CUVET_HOOK(cuGraphChildGraphNodeGetGraph, note_embedded)
CUVET_HOOK(cuGraphInstantiateWithFlags, note_instance)
CUVET_HOOK_TWINS(cuGraphInstantiateWithParams, _ptsz, note_instance_with)
CUVET_HOOK(cuGraphDestroy, pass_through)
CUVET_HOOK(cuGraphDestroyNode, pass_through)
CUVET_HOOK(cuGraphExecDestroy, pass_through)
CUVET_HOOK(cuGraphNodeSetEnabled, pass_through)
CUVET_HOOK(cuGraphExecUpdate_v2, pass_through)
CUVET_HOOK_SINCE(cuGraphExecUpdate, 10020, pass_through)
CUVET_HOOK_SINCE(cuGraphExecKernelNodeSetParams, 10010, pass_through)

}  // namespace cuvet::gpu
