// Copies and memsets. Which of them wait follows "API synchronization behavior" in the runtime's manual. Pageable
// memory is only touched on the calling thread, so a bad host pointer faults inside the call, as it does with a GPU.

#include "interposer/cpu/api/entries.h"
#include "interposer/cpu/api/requests.h"

namespace cuvet::cpu {
namespace {

constexpr std::size_t kLargestStagedCopy = 256 << 10;

// The stream of a call's Async form. The blocking form has none.
using Order = std::optional<cudaStream_t>;

Device& begin(Call& call, Operation operation, Order order) {
  return order ? call.begin_queued(std::move(operation), *order) : call.begin_blocking(std::move(operation));
}

void run(Call& call, const CopyRequest& request, Order order) {
  Device& device = begin(call, request.copy, order);
  const auto stream = call.stream();
  CopyWork work = request.check(device);
  if (is_empty(work.extent)) return;
  const bool within_device = is_device_only(work.to.kind) && is_device_only(work.from.kind);
  const bool within_host = !is_device_only(work.to.kind) && is_pageable(work.from.kind);
  if (order && device.streams.is_capturing(*stream)) return call.submit(std::move(work));
  const bool too_large_to_stage = is_pageable(work.from.kind) && work.size() > kLargestStagedCopy;
  if (order ? is_pageable(work.to.kind) || within_host || too_large_to_stage : !within_device) {
    device.wait(device.streams.pending(*stream));
    work.run();
    if (work.from.kind == MemoryKind::Device && !request.copy.from.opaque && work.size() == work.extent.width) {
      device.memory.checks().copied_to_host(request.copy.from.pointer.address, work.extent.width);
    }
    const bool is_fetched = is_pageable(work.to.kind) || work.to.kind == MemoryKind::Pinned;
    if (is_fetched && work.from.kind == MemoryKind::Device && !request.copy.from.opaque && !request.copy.to.opaque)
      device.memory.checks().clear_gaps(request.copy);
    return;
  }
  if (is_pageable(work.from.kind)) work.stage();
  call.submit(std::move(work));
}

void run(Call& call, const Memset& memset, Order order) {
  Device& device = begin(call, memset, order);
  const FillWork work = FillRequest{memset}.check(device);
  if (is_empty(work.extent)) return;
  call.submit(work);
  if (!order && !is_device_only(work.to.kind)) device.wait(device.streams.pending(*call.stream()));
}

CopyRequest rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                 std::size_t height, cudaMemcpyKind kind) {
  return {describe::copy(describe::linear(to, to_pitch), describe::linear(from, from_pitch), {width, height}, kind)};
}

CopyRequest rows_to_array(cudaArray_t to, std::size_t x, std::size_t y, const void* from, std::size_t pitch,
                          std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return {describe::copy(describe::array(), describe::linear(from, pitch), {width, height}, kind), {to, {x, y}}};
}

CopyRequest rows_from_array(void* to, std::size_t pitch, cudaArray_t from, std::size_t x, std::size_t y,
                            std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return {describe::copy(describe::linear(to, pitch), describe::array(), {width, height}, kind), {}, {from, {x, y}}};
}

CopyRequest rows_between_arrays(cudaArray_t to, std::size_t to_x, std::size_t to_y, cudaArray_t from,
                                std::size_t from_x, std::size_t from_y, std::size_t width, std::size_t height,
                                cudaMemcpyKind kind) {
  return {describe::copy(describe::array(), describe::array(), {width, height}, kind),
          {to, {to_x, to_y}},
          {from, {from_x, from_y}}};
}

CopyRequest bytes_to_array(cudaArray_t to, std::size_t x, std::size_t y, const void* from, std::size_t bytes,
                           cudaMemcpyKind kind) {
  return {describe::copy(describe::array(), describe::linear(from), {bytes}, kind), {to, {x, y}, true}};
}

CopyRequest bytes_from_array(void* to, cudaArray_t from, std::size_t x, std::size_t y, std::size_t bytes,
                             cudaMemcpyKind kind) {
  return {describe::copy(describe::linear(to), describe::array(), {bytes}, kind), {}, {from, {x, y}, true}};
}

CopyRequest between_peers(void* to, int to_device, const void* from, int from_device, std::size_t bytes) {
  require_device_zero(to_device);
  require_device_zero(from_device);
  return CopyRequest::linear(to, from, bytes, cudaMemcpyDeviceToDevice);
}

CopyRequest volume_between_peers(const cudaMemcpy3DPeerParms* parameters) {
  const cudaMemcpy3DPeerParms& p = required(parameters);
  require_device_zero(p.dstDevice);
  require_device_zero(p.srcDevice);
  const cudaMemcpy3DParms plain{p.srcArray, p.srcPos, p.srcPtr, p.dstArray,
                                p.dstPos,   p.dstPtr, p.extent, cudaMemcpyDeviceToDevice};
  return CopyRequest::volume(&plain);
}

Memset fill_bytes(void* to, int value, std::size_t bytes) {
  return describe::memset(describe::linear(to), value, {bytes});
}

Memset fill_rows(void* to, std::size_t pitch, int value, std::size_t width, std::size_t height) {
  return describe::memset(describe::linear(to, pitch), value, {width, height});
}

Memset fill_volume(cudaPitchedPtr to, int value, cudaExtent extent) { return describe::memset_3d(to, value, extent); }

// The two handlers of a call whose arguments `kRequest` takes; the Async form has a stream after them.
template <auto kRequest>
struct Forms;

template <typename Request, typename... Arguments, Request (*kRequest)(Arguments...)>
struct Forms<kRequest> {
  static void blocking(Call& call, Arguments... arguments) { run(call, kRequest(arguments...), std::nullopt); }
  static void async(Call& call, Arguments... arguments, cudaStream_t stream) {
    run(call, kRequest(arguments...), stream);
  }
};

template <ApiName kBlocking, ApiName kAsync, auto kRequest>
void add_forms(Entries& entries) {
  entries.add<kBlocking, Forms<kRequest>::blocking>();
  entries.add<kAsync, Forms<kRequest>::async>();
}

}  // namespace

void add_copy_entries(Entries& entries) {
  add_forms<"cudaMemcpy", "cudaMemcpyAsync", CopyRequest::linear>(entries);
  add_forms<"cudaMemcpy2D", "cudaMemcpy2DAsync", rows>(entries);
  add_forms<"cudaMemcpy3D", "cudaMemcpy3DAsync", CopyRequest::volume>(entries);
  add_forms<"cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync", CopyRequest::to_symbol>(entries);
  add_forms<"cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync", CopyRequest::from_symbol>(entries);
  add_forms<"cudaMemcpyPeer", "cudaMemcpyPeerAsync", between_peers>(entries);
  add_forms<"cudaMemcpy3DPeer", "cudaMemcpy3DPeerAsync", volume_between_peers>(entries);
  add_forms<"cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync", rows_to_array>(entries);
  add_forms<"cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync", rows_from_array>(entries);
  add_forms<"cudaMemcpyToArray", "cudaMemcpyToArrayAsync", bytes_to_array>(entries);
  add_forms<"cudaMemcpyFromArray", "cudaMemcpyFromArrayAsync", bytes_from_array>(entries);
  entries.add<"cudaMemcpy2DArrayToArray", Forms<rows_between_arrays>::blocking>();
  add_forms<"cudaMemset", "cudaMemsetAsync", fill_bytes>(entries);
  add_forms<"cudaMemset2D", "cudaMemset2DAsync", fill_rows>(entries);
  add_forms<"cudaMemset3D", "cudaMemset3DAsync", fill_volume>(entries);
}

}  // namespace cuvet::cpu
