// The runtime calls whose own arguments matter: the driver never sees where a pointer is stored, a copy's kind, a
// memset's whole value or a symbol, nor a call that the runtime refuses.

#include "interposer/gpu/runtime_functions.h"

#include <cupti.h>

#include <algorithm>

#include "interposer/calls/describe.h"
#include "interposer/gpu/hook_rows.h"

namespace cuvet::gpu {
namespace {

using describe::allocate;
using describe::array;
using describe::copy;
using describe::linear;
using describe::symbol;

struct Row {
  std::string_view name;
  CallRecord (*describe)(const void*);
};

Launch launch(dim3 grid, dim3 block, std::size_t shared, bool cooperative) {
  return {0, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, cooperative};
}

Operation copy_3d(const cudaMemcpy3DParms* p) {
  return p != nullptr ? Operation(describe::copy_3d(*p, p->kind)) : Other{};
}

// A per-thread twin has the same parameters.
#define CUVET_ROW(name, version, record) \
  Row {                                  \
#name, [](const void* parameters) { \
    const auto& p = *static_cast<const name##_##version##_params*>(parameters); \
    return CallRecord(record); \
  }    \
  }

constexpr MemoryKind kDevice = MemoryKind::Device, kPinned = MemoryKind::Pinned;

constexpr std::array kRows = {
    Row{"cudaGetLastError", [](const void*) { return CallRecord{ReadLastError{true}}; }},
    Row{"cudaPeekAtLastError", [](const void*) { return CallRecord{ReadLastError{false}}; }},
    Row{"cudaIpcGetMemHandle", [](const void*) { return CallRecord{}; }},
    Row{"cudaDeviceSynchronize", [](const void*) { return blocking(describe::wait_device()); }},

    CUVET_ROW(cudaMalloc, v3020, blocking(allocate(static_cast<void*>(p.devPtr), p.size, kDevice, Family::Malloc))),
    CUVET_ROW(cudaMallocManaged, v6000,
              blocking(allocate(static_cast<void*>(p.devPtr), p.size, MemoryKind::Managed, Family::Malloc))),
    CUVET_ROW(cudaMallocPitch, v3020,
              blocking(describe::allocate_pitched(static_cast<void*>(p.devPtr), p.pitch, p.width, p.height))),
    CUVET_ROW(cudaMalloc3D, v3020, blocking(describe::allocate_3d(p.pitchedDevPtr, p.extent))),
    CUVET_ROW(cudaMallocHost, v3020, blocking(allocate(static_cast<void*>(p.ptr), p.size, kPinned, Family::HostAlloc))),
    CUVET_ROW(cudaHostAlloc, v3020,
              blocking(allocate(static_cast<void*>(p.pHost), p.size, kPinned, Family::HostAlloc))),
    CUVET_ROW(cudaHostRegister, v4000, blocking(allocate(p.ptr, p.size, kPinned, Family::Registered))),
    CUVET_ROW(cudaMallocAsync, v11020,
              queued(allocate(static_cast<void*>(p.devPtr), p.size, kDevice, Family::Pool), p.hStream)),
    CUVET_ROW(cudaMallocFromPoolAsync, v11020,
              queued(allocate(static_cast<void*>(p.ptr), p.size, kDevice, Family::Pool), p.stream)),
    CUVET_ROW(cudaFree, v3020, blocking(describe::free(p.devPtr, Family::Malloc))),
    CUVET_ROW(cudaFreeHost, v3020, blocking(describe::free(p.ptr, Family::HostAlloc))),
    CUVET_ROW(cudaHostUnregister, v4000, blocking(describe::free(p.ptr, Family::Registered))),
    CUVET_ROW(cudaFreeAsync, v11020, queued(describe::free(p.devPtr, Family::Pool), p.hStream)),

    CUVET_ROW(cudaMemcpy, v3020, blocking(copy(p.dst, p.src, p.count, p.kind))),
    CUVET_ROW(cudaMemcpyAsync, v3020, queued(copy(p.dst, p.src, p.count, p.kind), p.stream)),
    CUVET_ROW(cudaMemcpyPeer, v4000, blocking(copy(p.dst, p.src, p.count, cudaMemcpyDeviceToDevice))),
    CUVET_ROW(cudaMemcpyPeerAsync, v4000, queued(copy(p.dst, p.src, p.count, cudaMemcpyDeviceToDevice), p.stream)),
    CUVET_ROW(cudaMemcpy2D, v3020,
              blocking(copy(linear(p.dst, p.dpitch), linear(p.src, p.spitch), {p.width, p.height}, p.kind))),
    CUVET_ROW(cudaMemcpy2DAsync, v3020,
              queued(copy(linear(p.dst, p.dpitch), linear(p.src, p.spitch), {p.width, p.height}, p.kind), p.stream)),
    CUVET_ROW(cudaMemcpy3D, v3020, blocking(copy_3d(p.p))),
    CUVET_ROW(cudaMemcpy3DAsync, v3020, queued(copy_3d(p.p), p.stream)),
    CUVET_ROW(cudaMemcpyToArray, v3020, blocking(copy(array(), linear(p.src), {p.count}, p.kind))),
    CUVET_ROW(cudaMemcpyFromArray, v3020, blocking(copy(linear(p.dst), array(), {p.count}, p.kind))),
    CUVET_ROW(cudaMemcpy2DToArray, v3020,
              blocking(copy(array(), linear(p.src, p.spitch), {p.width, p.height}, p.kind))),
    CUVET_ROW(cudaMemcpy2DFromArray, v3020,
              blocking(copy(linear(p.dst, p.dpitch), array(), {p.width, p.height}, p.kind))),
    CUVET_ROW(cudaMemcpyToSymbol, v3020,
              blocking(copy(symbol(p.symbol, p.offset, nullptr), linear(p.src), {p.count}, p.kind))),
    CUVET_ROW(cudaMemcpyToSymbolAsync, v3020,
              queued(copy(symbol(p.symbol, p.offset, nullptr), linear(p.src), {p.count}, p.kind), p.stream)),
    CUVET_ROW(cudaMemcpyFromSymbol, v3020,
              blocking(copy(linear(p.dst), symbol(p.symbol, p.offset, nullptr), {p.count}, p.kind))),
    CUVET_ROW(cudaMemcpyFromSymbolAsync, v3020,
              queued(copy(linear(p.dst), symbol(p.symbol, p.offset, nullptr), {p.count}, p.kind), p.stream)),
    CUVET_ROW(cudaGraphAddMemcpyNode1D, v11010, describe::graph_node(copy(p.dst, p.src, p.count, p.kind))),

    CUVET_ROW(cudaMemset, v3020, blocking(describe::memset(linear(p.devPtr), p.value, {p.count}))),
    CUVET_ROW(cudaMemsetAsync, v3020, queued(describe::memset(linear(p.devPtr), p.value, {p.count}), p.stream)),
    CUVET_ROW(cudaMemset2D, v3020, blocking(describe::memset(linear(p.devPtr, p.pitch), p.value, {p.width, p.height}))),
    CUVET_ROW(cudaMemset2DAsync, v3020,
              queued(describe::memset(linear(p.devPtr, p.pitch), p.value, {p.width, p.height}), p.stream)),
    CUVET_ROW(cudaMemset3D, v3020, blocking(describe::memset_3d(p.pitchedDevPtr, p.value, p.extent))),
    CUVET_ROW(cudaMemset3DAsync, v3020, queued(describe::memset_3d(p.pitchedDevPtr, p.value, p.extent), p.stream)),

    CUVET_ROW(cudaLaunchKernel, v7000, queued(launch(p.gridDim, p.blockDim, p.sharedMem, false), p.stream)),
    CUVET_ROW(cudaLaunchCooperativeKernel, v9000, queued(launch(p.gridDim, p.blockDim, p.sharedMem, true), p.stream)),
};

bool only_asks(std::string_view name) {
  constexpr std::array kPrefixes = {"cudaGet",       "cudaPeek",          "cudaDeviceGet", "cudaStreamGet",
                                    "cudaStreamIs",  "cudaFunc",          "cudaOccupancy", "cudaPointer",
                                    "cudaSetDevice", "cudaThreadExchange"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(), [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

RuntimeFunction runtime_function(std::string_view callback_name) {
  const std::string_view name = without_suffixes(callback_name);
  const auto* row = std::find_if(kRows.begin(), kRows.end(), [&](const Row& r) { return r.name == name; });
  return {name, is_per_thread(callback_name), only_asks(name), row != kRows.end() ? row->describe : nullptr};
}

}  // namespace cuvet::gpu
