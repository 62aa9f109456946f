// The calls that add a node to a graph, or change one in a graph or in an executable graph.

#include "interposer/cpu/api/entries.h"
#include "interposer/cpu/api/requests.h"

namespace cuvet::cpu {
namespace {

// Each of these reports the call, and makes a node's work from the arguments that describe it.

// For cudaKernelNodeParams and cudaKernelNodeParamsV2.
template <typename Parameters>
Work kernel_work(Call& call, const Parameters* parameters) {
  const Parameters& p = required(parameters);
  if (p.extra != nullptr) refuse("a kernel node whose arguments are in `extra`", "use `kernelParams`, or a GPU");
  const LaunchRequest request(p.func, p.gridDim, p.blockDim, p.kernelParams, p.sharedMemBytes);
  return request.check(call.begin(describe::graph_node(request.launch)));
}

template <auto kRequest, typename... Arguments>
Work copy_work(Call& call, Arguments... arguments) {
  const CopyRequest request = kRequest(arguments...);
  return request.check(call.begin(describe::graph_node(request.copy)));
}

constexpr auto kVolumeWork = copy_work<CopyRequest::volume, const cudaMemcpy3DParms*>;
constexpr auto kLinearWork = copy_work<CopyRequest::linear, void*, const void*, std::size_t, cudaMemcpyKind>;
template <auto kRequest>
constexpr auto kSymbolWork = copy_work<kRequest, void*, const void*, std::size_t, std::size_t, cudaMemcpyKind>;

template <typename Parameters>
Work fill_work(Call& call, const Parameters* parameters) {
  const FillRequest request{describe::memset_node(required(parameters))};
  return request.check(call.begin(describe::graph_node(request.memset)));
}

Work host_work(Call& call, const cudaHostNodeParams* parameters) {
  call.begin(describe::graph_node(StreamSignalsHost{}));
  return HostWork::calling(required(parameters).fn, parameters->userData);
}

Work child_work(Call& call, cudaGraph_t graph) { return GraphWork{call.device().graphs.get(graph)->clone()}; }

Work record_work(Call& call, cudaEvent_t event) { return RecordWork{call.device().events.get(event)}; }

Work wait_work(Call& call, cudaEvent_t event) { return WaitWork{call.device().events.get(event)}; }

Work empty_work(Call& /*call*/) { return NoWork{}; }

template <typename Parameters>
Work allocation_work(Call& call, Parameters* parameters) {
  const std::size_t size = required(parameters).bytesize;
  Device& device = call.begin(describe::graph_node(
      describe::allocate(static_cast<const void*>(&parameters->dptr), size, MemoryKind::Device, Family::Pool)));
  require(size != 0);
  const Address address = device.allocate({.size = size, .family = Family::Pool, .owned_by_graph = true});
  parameters->dptr = reinterpret_cast<void*>(address);
  return AllocationWork{address, size};
}

Work free_work(Call& call, void* pointer) {
  Device& device = call.begin(describe::graph_node(describe::free(pointer, Family::Pool)));
  device.memory.retire(address_of(pointer), [](const Allocation& a) { return a.owned_by_graph; });
  return FreeWork{};
}

Work any_work(Call& call, cudaGraphNodeParams* parameters) {
  switch (required(parameters).type) {
    case cudaGraphNodeTypeKernel:
      return kernel_work(call, &parameters->kernel);
    case cudaGraphNodeTypeMemcpy:
      return kVolumeWork(call, &parameters->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return fill_work(call, &parameters->memset);
    case cudaGraphNodeTypeHost: {
      const cudaHostNodeParams host{parameters->host.fn, parameters->host.userData};
      return host_work(call, &host);
    }
    case cudaGraphNodeTypeGraph:
      return child_work(call, parameters->graph.graph);
    case cudaGraphNodeTypeEmpty:
      return empty_work(call);
    case cudaGraphNodeTypeWaitEvent:
      return wait_work(call, parameters->eventWait.event);
    case cudaGraphNodeTypeEventRecord:
      return record_work(call, parameters->eventRecord.event);
    case cudaGraphNodeTypeMemAlloc:
      return allocation_work(call, &parameters->alloc);
    case cudaGraphNodeTypeMemFree:
      return free_work(call, parameters->free.dptr);
    default:
      refuse("a conditional or semaphore node of a graph");
  }
}

void replace_work(Node& node, Work work) {
  require(work.index() == node.work.index());
  if (auto* kernel = std::get_if<KernelWork>(&work)) kernel->cooperative = std::get<KernelWork>(node.work).cooperative;
  node.work = std::move(work);
}

// The three handlers for the kind of node whose work `kWork` makes.
template <auto kWork>
struct Kind;

template <typename... Arguments, Work (*kWork)(Call&, Arguments...)>
struct Kind<kWork> {
  static void add(Call& call, Node** out, cudaGraph_t graph, Node* const* after, std::size_t count,
                  Arguments... arguments) {
    Work work = kWork(call, arguments...);
    require(out != nullptr && (after != nullptr || count == 0));
    *out = call.device().graphs.get(graph)->add(std::move(work), {after, count});
  }

  static void set(Call& call, Node* node, Arguments... arguments) {
    replace_work(required(node), kWork(call, arguments...));
  }

  static void set_in_executable(Call& call, cudaGraphExec_t graph, Node* node, Arguments... arguments) {
    set(call, &call.device().executable_graphs.get(graph)->clone_of(node), arguments...);
  }
};

template <ApiName kAdd, ApiName kSet, ApiName kSetInExecutable, auto kWork>
void add_kind(Entries& entries) {
  entries.add<kAdd, Kind<kWork>::add>();
  entries.add<kSet, Kind<kWork>::set>();
  entries.add<kSetInExecutable, Kind<kWork>::set_in_executable>();
}

void add_any_node(Call& call, Node** out, cudaGraph_t graph, Node* const* after, const cudaGraphEdgeData* /*edges*/,
                  std::size_t count, cudaGraphNodeParams* parameters) {
  Kind<any_work>::add(call, out, graph, after, count, parameters);
}

template <typename Alternative>
Alternative& work_of(Node* node) {
  return required(std::get_if<Alternative>(&required(node).work));
}

void get_kernel_parameters(Call& /*call*/, Node* node, cudaKernelNodeParams* out) {
  auto& work = work_of<KernelWork>(node);
  node->argument_pointers.clear();
  for (const auto& parameter : work.kernel->parameters) {
    node->argument_pointers.push_back(work.arguments.data() + parameter.offset);
  }
  required(out) = {const_cast<void*>(work.kernel->registered->host),
                   {work.grid.x, work.grid.y, work.grid.z},
                   {work.block.x, work.block.y, work.block.z},
                   work.dynamic_shared,
                   node->argument_pointers.data()};
}

void set_kernel_attribute(Call& /*call*/, Node* node, cudaLaunchAttributeID id, const cudaLaunchAttributeValue* value) {
  auto& work = work_of<KernelWork>(node);
  if (id == cudaLaunchAttributeClusterDimension) refuse("a launch in thread block clusters");
  if (id == cudaLaunchAttributeCooperative) work.cooperative = required(value).cooperative != 0;
}

void get_child_graph(Call& call, Node* node, cudaGraph_t* out) {
  required(out) = call.device().graphs.add(work_of<GraphWork>(node).graph);
}

void get_type(Call& /*call*/, Node* node, cudaGraphNodeType* out) { required(out) = required(node).type(); }

void destroy_node(Call& /*call*/, Node* node) { required(node).graph->remove(node); }

void set_enabled(Call& call, cudaGraphExec_t graph, Node* node, unsigned enabled) {
  call.device().executable_graphs.get(graph)->clone_of(node).enabled = enabled != 0;
}

void get_enabled(Call& call, cudaGraphExec_t graph, Node* node, unsigned* out) {
  required(out) = call.device().executable_graphs.get(graph)->clone_of(node).enabled ? 1 : 0;
}

}  // namespace

void add_graph_node_entries(Entries& entries) {
  add_kind<"cudaGraphAddKernelNode", "cudaGraphKernelNodeSetParams", "cudaGraphExecKernelNodeSetParams",
           kernel_work<cudaKernelNodeParams>>(entries);
  add_kind<"cudaGraphAddMemcpyNode", "cudaGraphMemcpyNodeSetParams", "cudaGraphExecMemcpyNodeSetParams", kVolumeWork>(
      entries);
  add_kind<"cudaGraphAddMemcpyNode1D", "cudaGraphMemcpyNodeSetParams1D", "cudaGraphExecMemcpyNodeSetParams1D",
           kLinearWork>(entries);
  add_kind<"cudaGraphAddMemcpyNodeToSymbol", "cudaGraphMemcpyNodeSetParamsToSymbol",
           "cudaGraphExecMemcpyNodeSetParamsToSymbol", kSymbolWork<CopyRequest::to_symbol>>(entries);
  add_kind<"cudaGraphAddMemcpyNodeFromSymbol", "cudaGraphMemcpyNodeSetParamsFromSymbol",
           "cudaGraphExecMemcpyNodeSetParamsFromSymbol", kSymbolWork<CopyRequest::from_symbol>>(entries);
  add_kind<"cudaGraphAddMemsetNode", "cudaGraphMemsetNodeSetParams", "cudaGraphExecMemsetNodeSetParams",
           fill_work<cudaMemsetParams>>(entries);
  add_kind<"cudaGraphAddHostNode", "cudaGraphHostNodeSetParams", "cudaGraphExecHostNodeSetParams", host_work>(entries);
  add_kind<"cudaGraphAddEventRecordNode", "cudaGraphEventRecordNodeSetEvent", "cudaGraphExecEventRecordNodeSetEvent",
           record_work>(entries);
  add_kind<"cudaGraphAddEventWaitNode", "cudaGraphEventWaitNodeSetEvent", "cudaGraphExecEventWaitNodeSetEvent",
           wait_work>(entries);
  add_kind<"cudaGraphAddNode", "cudaGraphNodeSetParams", "cudaGraphExecNodeSetParams", any_work>(entries);
  entries.add_revised<"cudaGraphAddNode", add_any_node>("_v2");
  entries.add<"cudaGraphAddChildGraphNode", Kind<child_work>::add>();
  entries.add<"cudaGraphExecChildGraphNodeSetParams", Kind<child_work>::set_in_executable>();
  entries.add<"cudaGraphAddEmptyNode", Kind<empty_work>::add>();
  entries.add<"cudaGraphAddMemAllocNode", Kind<allocation_work<cudaMemAllocNodeParams>>::add>();
  entries.add<"cudaGraphAddMemFreeNode", Kind<free_work>::add>();
  entries.add<"cudaGraphKernelNodeGetParams", get_kernel_parameters>();
  entries.add<"cudaGraphKernelNodeSetAttribute", set_kernel_attribute>();
  entries.add<"cudaGraphChildGraphNodeGetGraph", get_child_graph>();
  entries.add<"cudaGraphNodeGetType", get_type>();
  entries.add<"cudaGraphDestroyNode", destroy_node>();
  entries.add<"cudaGraphNodeSetEnabled", set_enabled>();
  entries.add<"cudaGraphNodeGetEnabled", get_enabled>();
}

}  // namespace cuvet::cpu
