#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

constexpr std::size_t kPitchStep = 512;

std::size_t checked_product(std::size_t a, std::size_t b) {
  std::size_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), cudaErrorMemoryAllocation);
  return product;
}

void allocate_into(Device& device, Address* out, const Allocation& request) {
  device.streams.check_unsafe_call();
  required(out) = 0;
  if (request.size != 0) *out = device.allocate(request);
}

void malloc_device(Call& call, Address* out, std::size_t size) {
  Device& device = call.begin_blocking(describe::allocate(out, size, MemoryKind::Device, Family::Malloc));
  allocate_into(device, out, {.size = size});
}

void malloc_managed(Call& call, Address* out, std::size_t size, unsigned flags) {
  Device& device = call.begin_blocking(describe::allocate(out, size, MemoryKind::Managed, Family::Malloc));
  require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
  allocate_into(device, out, {.size = size, .kind = MemoryKind::Managed});
}

void host_alloc(Call& call, Address* out, std::size_t size, unsigned flags) {
  Device& device = call.begin_blocking(describe::allocate(out, size, MemoryKind::Pinned, Family::HostAlloc));
  require((flags & ~(cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined)) == 0);
  allocate_into(device, out, {.size = size, .kind = MemoryKind::Pinned, .family = Family::HostAlloc, .flags = flags});
}

void malloc_host(Call& call, Address* out, std::size_t size) { host_alloc(call, out, size, cudaHostAllocDefault); }

std::size_t allocate_rows(Device& device, Address* out, std::size_t width, std::size_t rows) {
  require(width <= kDeviceMemory, cudaErrorMemoryAllocation);
  const std::size_t pitch = rows != 0 ? round_up(width, kPitchStep) : 0;
  allocate_into(device, out, {.size = checked_product(pitch, rows)});
  return pitch;
}

void malloc_pitch(Call& call, Address* out, std::size_t* pitch, std::size_t width, std::size_t rows) {
  Device& device = call.begin_blocking(describe::allocate_pitched(out, pitch, width, rows));
  require(pitch != nullptr);
  *pitch = allocate_rows(device, out, width, rows);
}

void malloc_3d(Call& call, cudaPitchedPtr* out, cudaExtent extent) {
  Device& device = call.begin_blocking(describe::allocate_3d(out, extent));
  require(out != nullptr);
  Address start = 0;
  const std::size_t pitch = allocate_rows(device, &start, extent.width, checked_product(extent.height, extent.depth));
  *out = {reinterpret_cast<void*>(start), pitch, extent.width, extent.height};
}

// Freeing waits for the device, since queued work may use the memory.
void release(Device& device, void* pointer, const std::function<bool(const Allocation&)>& may_free) {
  if (pointer == nullptr) return;
  device.streams.check_unsafe_call();
  const auto allocation = device.memory.find(address_of(pointer));
  require(allocation && allocation->address == address_of(pointer) && may_free(*allocation));
  device.wait(device.streams.all_pending());
  device.memory.release(device.memory.retire(address_of(pointer), may_free));
}

void free_device(Call& call, void* pointer) {
  release(call.begin_blocking(describe::free(pointer, Family::Malloc)), pointer,
          [](const Allocation& a) { return a.family == Family::Malloc || a.family == Family::Pool; });
}

void free_host(Call& call, void* pointer) {
  release(call.begin_blocking(describe::free(pointer, Family::HostAlloc)), pointer,
          [](const Allocation& a) { return a.family == Family::HostAlloc; });
}

void host_register(Call& call, void* pointer, std::size_t size, unsigned flags) {
  Device& device = call.begin_blocking(describe::allocate(pointer, size, MemoryKind::Pinned, Family::Registered));
  require(pointer != nullptr && size != 0 && size <= ~address_of(pointer));
  device.streams.check_unsafe_call();
  device.memory.register_host(address_of(pointer), size, flags);
}

void host_unregister(Call& call, void* pointer) {
  Device& device = call.begin_blocking(describe::free(pointer, Family::Registered));
  require(pointer != nullptr);
  require(device.memory.find(address_of(pointer)).has_value(), cudaErrorHostMemoryNotRegistered);
  release(device, pointer, [](const Allocation& a) { return a.family == Family::Registered; });
}

Allocation allocation_of(Call& call, const void* pointer, MemoryKind kind) {
  const auto allocation = call.device().memory.find(address_of(pointer));
  require(allocation && allocation->kind == kind);
  return *allocation;
}

void host_get_device_pointer(Call& call, void** out, void* host, unsigned flags) {
  const auto allocation = call.device().memory.find(address_of(host));
  require(flags == 0 && allocation && !is_device_only(allocation->kind));
  required(out) = host;
}

void host_get_flags(Call& call, unsigned* out, void* host) {
  required(out) = allocation_of(call, host, MemoryKind::Pinned).flags | cudaHostAllocMapped;
}

// CUDA 12's struct ends after these members.
void get_pointer_attributes(Call& call, cudaPointerAttributes* out, void* pointer) {
  const auto allocation = call.device().memory.find(address_of(pointer));
  required(out).type = !allocation                               ? cudaMemoryTypeUnregistered
                       : allocation->kind == MemoryKind::Pinned  ? cudaMemoryTypeHost
                       : allocation->kind == MemoryKind::Managed ? cudaMemoryTypeManaged
                                                                 : cudaMemoryTypeDevice;
  out->device = allocation ? 0 : cudaInvalidDeviceId;
  out->devicePointer = allocation ? pointer : nullptr;
  out->hostPointer = out->type != cudaMemoryTypeDevice ? pointer : nullptr;
}

void get_info(Call& call, std::size_t* free, std::size_t* total) {
  if (free != nullptr) *free = call.device().memory.free_bytes();
  if (total != nullptr) *total = kDeviceMemory;
}

// Managed memory never moves here, so advice about it is only checked.
void advise(Call& call, const void* pointer, std::size_t size) {
  require(allocation_of(call, pointer, MemoryKind::Managed).holds(address_of(pointer), size));
}

void attach(Call& call, cudaStream_t stream, void* pointer) {
  call.stream(stream);
  allocation_of(call, pointer, MemoryKind::Managed);
}

Allocation symbol_of(Call& call, const void* host) {
  const auto symbol = call.device().modules.symbol(host);
  require(symbol.has_value(), cudaErrorInvalidSymbol);
  return *symbol;
}

void get_symbol_address(Call& call, Address* out, const void* host) { required(out) = symbol_of(call, host).address; }

void get_symbol_size(Call& call, std::size_t* out, const void* host) { required(out) = symbol_of(call, host).size; }

}  // namespace

void add_memory_entries(Entries& entries) {
  entries.add<"cudaMalloc", malloc_device>();
  entries.add<"cudaMallocManaged", malloc_managed>();
  entries.add<"cudaMallocHost", malloc_host>();
  entries.add<"cudaHostAlloc", host_alloc>();
  entries.add<"cudaMallocPitch", malloc_pitch>();
  entries.add<"cudaMalloc3D", malloc_3d>();
  entries.add<"cudaFree", free_device>();
  entries.add<"cudaFreeHost", free_host>();
  entries.add<"cudaHostRegister", host_register>();
  entries.add<"cudaHostUnregister", host_unregister>();
  entries.add<"cudaHostGetDevicePointer", host_get_device_pointer>();
  entries.add<"cudaHostGetFlags", host_get_flags>();
  entries.add<"cudaPointerGetAttributes", get_pointer_attributes>();
  entries.add<"cudaMemGetInfo", get_info>();
  entries.add<"cudaMemAdvise", advise>();
  entries.add<"cudaMemAdvise", advise>("cudaMemAdvise_v2");
  entries.add<"cudaMemPrefetchAsync", advise>();
  entries.add<"cudaMemPrefetchAsync", advise>("cudaMemPrefetchAsync_v2");
  entries.add<"cudaStreamAttachMemAsync", attach>();
  entries.add<"cudaGetSymbolAddress", get_symbol_address>();
  entries.add<"cudaGetSymbolSize", get_symbol_size>();
}

}  // namespace cuvet::cpu
