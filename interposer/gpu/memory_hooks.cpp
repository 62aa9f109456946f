// The driver's allocations, frees, copies and memsets, as call records.

#include "interposer/calls/describe.h"
#include "interposer/calls/pending_copies.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/open_calls.h"

namespace cuvet::gpu {
namespace {

using describe::linear;
using std::size_t;

template <MemoryKind kKind, Family kFamily>
CallRecord allocate(const void* out, size_t bytes) {
  return blocking(describe::allocate(out, bytes, kKind, kFamily));
}
constexpr auto allocate_device = allocate<MemoryKind::Device, Family::Malloc>;
constexpr auto allocate_managed = allocate<MemoryKind::Managed, Family::Malloc>;
constexpr auto register_host = allocate<MemoryKind::Pinned, Family::Registered>;
constexpr auto map_memory = allocate<MemoryKind::Device, Family::Mapped>;

CallRecord allocate_pinned(DriverCall& call, const void* out, size_t bytes) {
  constexpr size_t kPage = PendingCopies::kPageSize;
  if (cuvet_recorder()->policy().check_ordering && bytes <= SIZE_MAX - kPage)
    call.arguments[1] = (bytes + kPage - 1) / kPage * kPage;
  return allocate<MemoryKind::Pinned, Family::HostAlloc>(out, bytes);
}

CallRecord allocate_pitched(const void* out, const size_t* pitch, size_t width, size_t rows) {
  return blocking(describe::allocate_pitched(out, pitch, width, rows));
}

CallRecord allocate_async(const void* out, size_t bytes, CUstream stream) {
  return queued(describe::allocate(out, bytes, MemoryKind::Device, Family::Pool), stream);
}

CallRecord allocate_from_pool(const void* out, size_t bytes, CUmemoryPool /*pool*/, CUstream stream) {
  return allocate_async(out, bytes, stream);
}

CallRecord allocate_in_graph(CUgraphNode* /*node*/, CUgraph /*graph*/, const CUgraphNode* /*after*/, size_t /*count*/,
                             const CUDA_MEM_ALLOC_NODE_PARAMS* p) {
  if (p == nullptr) return {};
  return describe::graph_node(describe::allocate(&p->dptr, p->bytesize, MemoryKind::Device, Family::Pool));
}

CallRecord free_in_graph(CUgraphNode* /*node*/, CUgraph /*graph*/, const CUgraphNode* /*after*/, size_t /*count*/,
                         const void* pointer) {
  return describe::graph_node(describe::free(pointer, Family::Pool));
}

template <Family kFamily>
CallRecord release(const void* pointer) {
  return blocking(describe::free(pointer, kFamily));
}

CallRecord free_async(const void* pointer, CUstream stream) {
  return queued(describe::free(pointer, Family::Pool), stream);
}
CallRecord unmap_memory(const void* start, size_t bytes) {
  return blocking(Free{describe::at(start), Family::Mapped, bytes});
}

// The size of lent memory is known only afterwards.
void borrow(DriverCall& call, const CUdeviceptr* out) {
  size_t size = 0;
  CUdeviceptr base = 0;
  if (CUVET_DRIVER(cuMemGetAddressRange)(&base, &size, *out) != CUDA_SUCCESS) return;
  record_finished(call, blocking(describe::allocate(out, base + size - *out, MemoryKind::Device, Family::Foreign)));
}

template <cudaMemcpyKind kKind>
CallRecord copy(const void* to, const void* from, size_t bytes) {
  return blocking(describe::copy(to, from, bytes, kKind));
}

template <cudaMemcpyKind kKind>
CallRecord copy_async(const void* to, const void* from, size_t bytes, CUstream stream) {
  return queued(describe::copy(to, from, bytes, kKind), stream);
}

CallRecord copy_peer(const void* to, CUcontext /*to*/, const void* from, CUcontext /*from*/, size_t bytes) {
  return copy<cudaMemcpyDeviceToDevice>(to, from, bytes);
}

CallRecord copy_peer_async(const void* to, CUcontext /*to*/, const void* from, CUcontext /*from*/, size_t bytes,
                           CUstream stream) {
  return copy_async<cudaMemcpyDeviceToDevice>(to, from, bytes, stream);
}

template <cudaMemcpyKind kKind>
CallRecord copy_to_array(CUarray /*to*/, size_t /*offset*/, const void* from, size_t bytes) {
  return blocking(describe::copy(describe::array(), linear(from), {bytes}, kKind));
}

template <cudaMemcpyKind kKind>
CallRecord copy_from_array(const void* to, CUarray /*from*/, size_t /*offset*/, size_t bytes) {
  return blocking(describe::copy(linear(to), describe::array(), {bytes}, kKind));
}

CallRecord copy_to_array_async(CUarray to, size_t offset, const void* from, size_t bytes, CUstream stream) {
  return queued(copy_to_array<cudaMemcpyHostToDevice>(to, offset, from, bytes).operation, stream);
}

CallRecord copy_from_array_async(const void* to, CUarray from, size_t offset, size_t bytes, CUstream stream) {
  return queued(copy_from_array<cudaMemcpyDeviceToHost>(to, from, offset, bytes).operation, stream);
}

Region side(CUmemorytype type, const void* host, CUdeviceptr device, size_t pitch, size_t rows, cudaPos first) {
  if (type == CU_MEMORYTYPE_ARRAY) return describe::array();
  void* start = type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : reinterpret_cast<void*>(device);
  return describe::pitched({start, pitch, 0, rows}, first);
}

cudaMemcpyKind direction(CUmemorytype to, CUmemorytype from) {
  if (to == CU_MEMORYTYPE_UNIFIED || from == CU_MEMORYTYPE_UNIFIED) return cudaMemcpyDefault;
  if (from == CU_MEMORYTYPE_HOST) return to == CU_MEMORYTYPE_HOST ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
  return to == CU_MEMORYTYPE_HOST ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

CallRecord copy_2d(const CUDA_MEMCPY2D* p) {
  if (p == nullptr) return {};
  return blocking(
      describe::copy(side(p->dstMemoryType, p->dstHost, p->dstDevice, p->dstPitch, 0, {p->dstXInBytes, p->dstY, 0}),
                     side(p->srcMemoryType, p->srcHost, p->srcDevice, p->srcPitch, 0, {p->srcXInBytes, p->srcY, 0}),
                     {p->WidthInBytes, p->Height}, direction(p->dstMemoryType, p->srcMemoryType)));
}

template <typename Parameters>
CallRecord copy_3d(const Parameters* p) {
  if (p == nullptr) return {};
  return blocking(describe::copy(
      side(p->dstMemoryType, p->dstHost, p->dstDevice, p->dstPitch, p->dstHeight, {p->dstXInBytes, p->dstY, p->dstZ}),
      side(p->srcMemoryType, p->srcHost, p->srcDevice, p->srcPitch, p->srcHeight, {p->srcXInBytes, p->srcY, p->srcZ}),
      {p->WidthInBytes, p->Height, p->Depth}, direction(p->dstMemoryType, p->srcMemoryType)));
}

CallRecord copy_2d_async(const CUDA_MEMCPY2D* p, CUstream stream) { return queued(copy_2d(p).operation, stream); }

template <typename Parameters>
CallRecord copy_3d_async(const Parameters* p, CUstream stream) {
  return queued(copy_3d(p).operation, stream);
}

CallRecord copy_in_graph(CUgraphNode* /*node*/, CUgraph /*graph*/, const CUgraphNode* /*after*/, size_t /*count*/,
                         const CUDA_MEMCPY3D* p) {
  return describe::graph_node(copy_3d(p).operation);
}

template <std::size_t kStreamArgument>
void copy_batch(DriverCall& call, const void* const* to, const void* const* from, const size_t* sizes, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    record_finished(call,
                    copy_async<cudaMemcpyDefault>(to[i], from[i], sizes[i], call.argument<CUstream>(kStreamArgument)));
  }
}

template <typename Value>
CallRecord fill_2d(const void* to, size_t pitch, Value value, size_t width, size_t rows) {
  return blocking(
      describe::memset(linear(to, pitch), static_cast<int>(value), {width * sizeof value, rows}, sizeof value));
}

template <typename Value>
CallRecord fill(const void* to, Value value, size_t count) {
  return fill_2d(to, 0, value, count, 1);
}

template <typename Value>
CallRecord fill_2d_async(const void* to, size_t pitch, Value value, size_t width, size_t rows, CUstream stream) {
  return queued(fill_2d(to, pitch, value, width, rows).operation, stream);
}

template <typename Value>
CallRecord fill_async(const void* to, Value value, size_t count, CUstream stream) {
  return fill_2d_async(to, 0, value, count, 1, stream);
}

CallRecord fill_in_graph(CUgraphNode* /*node*/, CUgraph /*graph*/, const CUgraphNode* /*after*/, size_t /*count*/,
                         const CUDA_MEMSET_NODE_PARAMS* p) {
  return p != nullptr ? describe::graph_node(describe::memset_node(*p)) : CallRecord{};
}

}  // namespace

Operation copy_of(const CUDA_MEMCPY3D& parameters) { return copy_3d(&parameters).operation; }

CUVET_HOOK(cuMemAlloc_v2, allocate_device)
CUVET_HOOK(cuMemAllocPitch_v2, allocate_pitched)
CUVET_HOOK(cuMemAllocManaged, allocate_managed)
CUVET_HOOK(cuMemAllocHost_v2, allocate_pinned)
CUVET_HOOK(cuMemHostAlloc, allocate_pinned)
CUVET_HOOK(cuMemHostRegister_v2, register_host)
CUVET_HOOK(cuMemMap, map_memory)
CUVET_HOOK_TWINS(cuMemAllocAsync, _ptsz, allocate_async)
CUVET_HOOK_TWINS(cuMemAllocFromPoolAsync, _ptsz, allocate_from_pool)
CUVET_HOOK(cuGraphAddMemAllocNode, allocate_in_graph)
CUVET_HOOK(cuIpcGetMemHandle, pass_through)
CUVET_HOOK(cuIpcOpenMemHandle_v2, borrow)
CUVET_HOOK_SINCE(cuIpcOpenMemHandle, 4010, borrow)
CUVET_HOOK(cuMemPoolImportPointer, borrow)
CUVET_HOOK(cuExternalMemoryGetMappedBuffer, borrow)

CUVET_HOOK(cuMemFree_v2, release<Family::Malloc>)
CUVET_HOOK(cuMemFreeHost, release<Family::HostAlloc>)
CUVET_HOOK(cuMemHostUnregister, release<Family::Registered>)
CUVET_HOOK(cuIpcCloseMemHandle, release<Family::Foreign>)
CUVET_HOOK(cuMemUnmap, unmap_memory)
CUVET_HOOK_TWINS(cuMemFreeAsync, _ptsz, free_async)
CUVET_HOOK(cuGraphAddMemFreeNode, free_in_graph)

CUVET_HOOK_TWINS(cuMemcpy, _ptds, copy<cudaMemcpyDefault>)
CUVET_HOOK_TWINS(cuMemcpyHtoD_v2, _ptds, copy<cudaMemcpyHostToDevice>)
CUVET_HOOK_TWINS(cuMemcpyDtoH_v2, _ptds, copy<cudaMemcpyDeviceToHost>)
CUVET_HOOK_TWINS(cuMemcpyDtoD_v2, _ptds, copy<cudaMemcpyDeviceToDevice>)
CUVET_HOOK_TWINS(cuMemcpyAsync, _ptsz, copy_async<cudaMemcpyDefault>)
CUVET_HOOK_TWINS(cuMemcpyHtoDAsync_v2, _ptsz, copy_async<cudaMemcpyHostToDevice>)
CUVET_HOOK_TWINS(cuMemcpyDtoHAsync_v2, _ptsz, copy_async<cudaMemcpyDeviceToHost>)
CUVET_HOOK_TWINS(cuMemcpyDtoDAsync_v2, _ptsz, copy_async<cudaMemcpyDeviceToDevice>)
CUVET_HOOK_TWINS(cuMemcpyPeer, _ptds, copy_peer)
CUVET_HOOK_TWINS(cuMemcpyPeerAsync, _ptsz, copy_peer_async)
CUVET_HOOK_TWINS(cuMemcpyHtoA_v2, _ptds, copy_to_array<cudaMemcpyHostToDevice>)
CUVET_HOOK_TWINS(cuMemcpyDtoA_v2, _ptds, copy_to_array<cudaMemcpyDeviceToDevice>)
CUVET_HOOK_TWINS(cuMemcpyAtoH_v2, _ptds, copy_from_array<cudaMemcpyDeviceToHost>)
CUVET_HOOK_TWINS(cuMemcpyAtoD_v2, _ptds, copy_from_array<cudaMemcpyDeviceToDevice>)
CUVET_HOOK_TWINS(cuMemcpyHtoAAsync_v2, _ptsz, copy_to_array_async)
CUVET_HOOK_TWINS(cuMemcpyAtoHAsync_v2, _ptsz, copy_from_array_async)
CUVET_HOOK_TWINS(cuMemcpy2D_v2, _ptds, copy_2d)
CUVET_HOOK_TWINS(cuMemcpy2DUnaligned_v2, _ptds, copy_2d)
CUVET_HOOK_TWINS(cuMemcpy2DAsync_v2, _ptsz, copy_2d_async)
CUVET_HOOK_TWINS(cuMemcpy3D_v2, _ptds, copy_3d<CUDA_MEMCPY3D>)
CUVET_HOOK_TWINS(cuMemcpy3DAsync_v2, _ptsz, copy_3d_async<CUDA_MEMCPY3D>)
CUVET_HOOK_TWINS(cuMemcpy3DPeer, _ptds, copy_3d<CUDA_MEMCPY3D_PEER>)
CUVET_HOOK_TWINS(cuMemcpy3DPeerAsync, _ptsz, copy_3d_async<CUDA_MEMCPY3D_PEER>)
CUVET_HOOK_SINCE(cuMemcpyBatchAsync, 12080, copy_batch<8>)
CUVET_HOOK_SINCE(cuMemcpyBatchAsync_ptsz, 12080, copy_batch<8>)
CUVET_HOOK_SINCE(cuMemcpyBatchAsync_v2, 13000, copy_batch<7>)
CUVET_HOOK_SINCE(cuMemcpyBatchAsync_v2_ptsz, 13000, copy_batch<7>)
CUVET_HOOK(cuGraphAddMemcpyNode, copy_in_graph)

CUVET_HOOK_TWINS(cuMemsetD8_v2, _ptds, fill<std::uint8_t>)
CUVET_HOOK_TWINS(cuMemsetD16_v2, _ptds, fill<std::uint16_t>)
CUVET_HOOK_TWINS(cuMemsetD32_v2, _ptds, fill<std::uint32_t>)
CUVET_HOOK_TWINS(cuMemsetD8Async, _ptsz, fill_async<std::uint8_t>)
CUVET_HOOK_TWINS(cuMemsetD16Async, _ptsz, fill_async<std::uint16_t>)
CUVET_HOOK_TWINS(cuMemsetD32Async, _ptsz, fill_async<std::uint32_t>)
CUVET_HOOK_TWINS(cuMemsetD2D8_v2, _ptds, fill_2d<std::uint8_t>)
CUVET_HOOK_TWINS(cuMemsetD2D16_v2, _ptds, fill_2d<std::uint16_t>)
CUVET_HOOK_TWINS(cuMemsetD2D32_v2, _ptds, fill_2d<std::uint32_t>)
CUVET_HOOK_TWINS(cuMemsetD2D8Async, _ptsz, fill_2d_async<std::uint8_t>)
CUVET_HOOK_TWINS(cuMemsetD2D16Async, _ptsz, fill_2d_async<std::uint16_t>)
CUVET_HOOK_TWINS(cuMemsetD2D32Async, _ptsz, fill_2d_async<std::uint32_t>)
CUVET_HOOK(cuGraphAddMemsetNode, fill_in_graph)

}  // namespace cuvet::gpu
