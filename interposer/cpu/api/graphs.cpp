// Graphs as a whole: their capture, shape, instantiation and launch.

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

void begin_capture(Call& call, cudaStream_t stream, cudaStreamCaptureMode mode) {
  require(mode <= cudaStreamCaptureModeRelaxed);
  call.device().streams.begin_capture(*call.stream(stream), mode, std::make_shared<Graph>(), {});
}

void begin_capture_to_graph(Call& call, cudaStream_t stream, cudaGraph_t graph, Node* const* after,
                            const cudaGraphEdgeData* /*edges*/, std::size_t count, cudaStreamCaptureMode mode) {
  Device& device = call.device();
  device.streams.begin_capture(*call.stream(stream), mode, device.graphs.get(graph), {after, after + count});
}

void end_capture(Call& call, cudaStream_t stream, cudaGraph_t* out) {
  if (out != nullptr) *out = nullptr;
  cudaGraph_t graph = call.device().graphs.add(call.device().streams.end_capture(*call.stream(stream)));
  if (out != nullptr) *out = graph;
}

void get_capture_info(Call& call, cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                      cudaGraph_t* graph, Node* const** frontier, const cudaGraphEdgeData** edges, std::size_t* count) {
  const CapturePoint& point = call.device().streams.capture_point(*call.stream(stream));
  required(status) = !point.capture               ? cudaStreamCaptureStatusNone
                     : point.capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                                  : cudaStreamCaptureStatusActive;
  if (*status != cudaStreamCaptureStatusActive) return;
  if (id != nullptr) *id = point.capture->id;
  if (graph != nullptr) *graph = call.device().graphs.add(point.capture->graph);
  if (frontier != nullptr) *frontier = point.frontier.data();
  if (edges != nullptr) *edges = nullptr;
  if (count != nullptr) *count = point.frontier.size();
}

void is_capturing(Call& call, cudaStream_t stream, cudaStreamCaptureStatus* status) {
  get_capture_info(call, stream, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}

void update_capture(Call& call, cudaStream_t stream, Node* const* nodes, const cudaGraphEdgeData* /*edges*/,
                    std::size_t count, unsigned flags) {
  call.device().streams.set_capture_frontier(*call.stream(stream), {nodes, count},
                                             flags == cudaStreamSetCaptureDependencies);
}

void exchange_capture_mode(Call& /*call*/, cudaStreamCaptureMode* mode) {
  *mode = Streams::exchange_capture_mode(required(mode));
}

void create(Call& call, cudaGraph_t* out, unsigned flags) {
  require(flags == 0);
  required(out) = call.device().graphs.add(std::make_shared<Graph>());
}

void destroy(Call& call, cudaGraph_t graph) { call.device().graphs.remove(graph); }

void clone_graph(Call& call, cudaGraph_t* out, cudaGraph_t graph) {
  required(out) = call.device().graphs.add(call.device().graphs.get(graph)->clone());
}

void find_in_clone(Call& call, Node** out, const Node* original, cudaGraph_t graph) {
  required(out) = &call.device().graphs.get(graph)->clone_of(original);
}

// With no array the program asks for the count. An array that is too long is filled up with null.
void hand_over(const std::vector<Node*>& nodes, Node** out, std::size_t* count) {
  const std::size_t room = required(count);
  *count = out != nullptr ? std::min(room, nodes.size()) : nodes.size();
  if (out != nullptr) std::fill(std::copy_n(nodes.begin(), *count, out), out + room, nullptr);
}

void get_nodes(Call& call, cudaGraph_t graph, Node** out, std::size_t* count) {
  hand_over(call.device().graphs.get(graph)->nodes(), out, count);
}

void get_roots(Call& call, cudaGraph_t graph, Node** out, std::size_t* count) {
  std::vector<Node*> roots = call.device().graphs.get(graph)->nodes();
  std::erase_if(roots, [](const Node* node) { return !node->dependencies.empty(); });
  hand_over(roots, out, count);
}

// Every edge here is a full dependency, which is what zeroed edge data says.
void describe_edges(cudaGraphEdgeData* edges, std::size_t count) {
  if (edges != nullptr) std::fill_n(edges, count, cudaGraphEdgeData{});
}

void get_edges(Call& call, cudaGraph_t graph, Node** from, Node** to, cudaGraphEdgeData* edges, std::size_t* count) {
  std::vector<Node*> sources;
  std::vector<Node*> targets;
  for (Node* node : call.device().graphs.get(graph)->nodes()) {
    sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
    targets.resize(sources.size(), node);
  }
  std::size_t room = required(count);
  hand_over(sources, from, &room);
  hand_over(targets, to, count);
  describe_edges(edges, *count);
}

void get_dependencies(Call& /*call*/, Node* node, Node** out, cudaGraphEdgeData* edges, std::size_t* count) {
  hand_over(required(node).dependencies, out, count);
  describe_edges(edges, *count);
}

void get_dependents(Call& /*call*/, Node* node, Node** out, cudaGraphEdgeData* edges, std::size_t* count) {
  std::vector<Node*> dependents = required(node).graph->nodes();
  std::erase_if(dependents, [&](const Node* other) {
    return std::find(other->dependencies.begin(), other->dependencies.end(), node) == other->dependencies.end();
  });
  hand_over(dependents, out, count);
  describe_edges(edges, *count);
}

template <auto kChange>
void change_edges(Call& call, cudaGraph_t handle, Node* const* from, Node* const* to,
                  const cudaGraphEdgeData* /*edges*/, std::size_t count) {
  const auto graph = call.device().graphs.get(handle);
  require(count == 0 || (from != nullptr && to != nullptr));
  for (std::size_t i = 0; i < count; ++i) (*graph.*kChange)(from[i], to[i]);
}

void instantiate(Call& call, cudaGraphExec_t* out, cudaGraph_t handle, unsigned long long flags) {
  if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0) refuse("a graph that kernels launch");
  const auto graph = call.device().graphs.get(handle);
  graph->in_running_order();  // fails for a cycle
  required(out) = call.device().executable_graphs.add(graph->clone());
}

void instantiate_with_parameters(Call& call, cudaGraphExec_t* out, cudaGraph_t graph,
                                 cudaGraphInstantiateParams* parameters) {
  required(parameters).result_out = cudaGraphInstantiateError;
  parameters->errNode_out = nullptr;
  instantiate(call, out, graph, parameters->flags);
  parameters->result_out = cudaGraphInstantiateSuccess;
}

void destroy_executable(Call& call, cudaGraphExec_t graph) { call.device().executable_graphs.remove(graph); }

void update(Call& call, cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* out) {
  Device& device = call.device();
  required(out) = device.executable_graphs.get(executable)->update_from(*device.graphs.get(graph));
  require(out->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
}

void upload(Call& call, cudaGraphExec_t graph) { call.device().executable_graphs.get(graph); }

void launch(Call& call, cudaGraphExec_t handle, cudaStream_t stream) {
  Device& device = call.begin_queued(GraphLaunch{address_of(handle)}, stream);
  const auto graph = device.executable_graphs.get(handle);
  call.submit(GraphWork{device.streams.is_capturing(*call.stream()) ? graph->clone() : graph});
}

// The forms that CUDA 12 has under the plain names, with no edge data.
namespace cuda12 {

void get_capture_info(Call& call, cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                      cudaGraph_t* graph, Node* const** frontier, std::size_t* count) {
  cpu::get_capture_info(call, stream, status, id, graph, frontier, nullptr, count);
}

void update_capture(Call& call, cudaStream_t stream, Node* const* nodes, std::size_t count, unsigned flags) {
  cpu::update_capture(call, stream, nodes, nullptr, count, flags);
}

void get_edges(Call& call, cudaGraph_t graph, Node** from, Node** to, std::size_t* count) {
  cpu::get_edges(call, graph, from, to, nullptr, count);
}

template <auto kGet>
void get_neighbours(Call& call, Node* node, Node** out, std::size_t* count) {
  kGet(call, node, out, nullptr, count);
}

template <auto kChange>
void change_edges(Call& call, cudaGraph_t graph, Node* const* from, Node* const* to, std::size_t count) {
  cpu::change_edges<kChange>(call, graph, from, to, nullptr, count);
}

void add_entries(Entries& entries) {
  entries.add<"cudaStreamGetCaptureInfo", get_capture_info>("cudaStreamGetCaptureInfo_v2");
  entries.add<"cudaStreamUpdateCaptureDependencies", update_capture>();
  entries.add<"cudaGraphGetEdges", get_edges>();
  entries.add<"cudaGraphNodeGetDependencies", get_neighbours<get_dependencies>>();
  entries.add<"cudaGraphNodeGetDependentNodes", get_neighbours<get_dependents>>();
  entries.add<"cudaGraphAddDependencies", change_edges<&Graph::add_edge>>();
  entries.add<"cudaGraphRemoveDependencies", change_edges<&Graph::remove_edge>>();
}

}  // namespace cuda12
}  // namespace

void add_graph_entries(Entries& entries) {
  if (entries.is_cuda_12()) cuda12::add_entries(entries);
  entries.add<"cudaStreamBeginCapture", begin_capture>();
  entries.add<"cudaStreamBeginCaptureToGraph", begin_capture_to_graph>();
  entries.add<"cudaStreamEndCapture", end_capture>();
  entries.add<"cudaStreamIsCapturing", is_capturing>();
  entries.add_revised<"cudaStreamGetCaptureInfo", get_capture_info>("_v3");
  entries.add_revised<"cudaStreamUpdateCaptureDependencies", update_capture>("_v2");
  entries.add<"cudaThreadExchangeStreamCaptureMode", exchange_capture_mode>();
  entries.add<"cudaGraphCreate", create>();
  entries.add<"cudaGraphDestroy", destroy>();
  entries.add<"cudaGraphClone", clone_graph>();
  entries.add<"cudaGraphNodeFindInClone", find_in_clone>();
  entries.add<"cudaGraphGetNodes", get_nodes>();
  entries.add<"cudaGraphGetRootNodes", get_roots>();
  entries.add_revised<"cudaGraphGetEdges", get_edges>("_v2");
  entries.add_revised<"cudaGraphNodeGetDependencies", get_dependencies>("_v2");
  entries.add_revised<"cudaGraphNodeGetDependentNodes", get_dependents>("_v2");
  entries.add_revised<"cudaGraphAddDependencies", change_edges<&Graph::add_edge>>("_v2");
  entries.add_revised<"cudaGraphRemoveDependencies", change_edges<&Graph::remove_edge>>("_v2");
  entries.add<"cudaGraphInstantiate", instantiate>();
  entries.add<"cudaGraphInstantiateWithFlags", instantiate>();
  entries.add<"cudaGraphInstantiateWithParams", instantiate_with_parameters>();
  entries.add<"cudaGraphExecDestroy", destroy_executable>();
  entries.add<"cudaGraphExecUpdate", update>();
  entries.add<"cudaGraphUpload", upload>();
  entries.add<"cudaGraphLaunch", launch>();
  entries.add<"cudaDeviceGraphMemTrim", accept_hint>();
}

}  // namespace cuvet::cpu
