// Stream-ordered allocation.

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

// The steps in which a GPU's pool grows.
constexpr std::size_t kReservationStep = 32 << 20;

void malloc_from_pool(Call& call, Address* out, std::size_t size, cudaMemPool_t pool, cudaStream_t handle) {
  Device& device = call.begin_queued(describe::allocate(out, size, MemoryKind::Device, Family::Pool), handle);
  const bool captured = device.streams.is_capturing(*call.stream());
  Allocation request{.size = size, .family = Family::Pool, .pool = device.pools.get(pool), .owned_by_graph = captured};
  if (captured) request.pool = nullptr;
  required(out) = 0;
  if (size == 0) return;
  *out = device.allocate(request);
  call.submit(AllocationWork{*out, size});
}

void malloc_async(Call& call, Address* out, std::size_t size, cudaStream_t stream) {
  malloc_from_pool(call, out, size, Device::instance().current_pool, stream);
}

void free_async(Call& call, void* pointer, cudaStream_t handle) {
  Device& device = call.begin_queued(describe::free(pointer, Family::Pool), handle);
  const auto stream = call.stream();
  if (pointer == nullptr) return;
  const bool captured = device.streams.is_capturing(*stream);
  const Allocation allocation = device.memory.retire(address_of(pointer), [&](const Allocation& a) {
    require(a.kind != MemoryKind::Managed, cudaErrorNotSupported);
    return captured ? a.owned_by_graph : a.kind == MemoryKind::Device;
  });
  call.submit(FreeWork{});
  if (captured) return;
  device.streams.when_reached({stream->queue->tail()}, [&device, allocation] { device.memory.release(allocation); });
}

void get_default_pool(Call& call, cudaMemPool_t* out, int ordinal) {
  require_device_zero(ordinal);
  required(out) = call.device().default_pool;
}

void get_current_pool(Call& call, cudaMemPool_t* out, int ordinal) {
  require_device_zero(ordinal);
  required(out) = call.device().current_pool;
}

void set_current_pool(Call& call, int ordinal, cudaMemPool_t pool) {
  require_device_zero(ordinal);
  call.device().pools.get(pool);
  call.device().current_pool = pool;
}

void create_pool(Call& call, cudaMemPool_t* out, const cudaMemPoolProps* properties) {
  if (required(properties).location.type != cudaMemLocationTypeDevice)
    refuse("a pool of memory that is not a device's");
  require(properties->allocType == cudaMemAllocationTypePinned && properties->location.id == 0);
  required(out) = call.device().pools.add(std::make_shared<Pool>());
}

void destroy_pool(Call& call, cudaMemPool_t pool) {
  Device& device = call.device();
  require(pool != device.default_pool);
  device.pools.remove(pool);
  device.current_pool.compare_exchange_strong(pool, device.default_pool);
}

void get_pool_attribute(Call& call, cudaMemPool_t handle, cudaMemPoolAttr attribute, void* out) {
  const auto pool = call.device().pools.get(handle);
  require(out != nullptr);
  const std::lock_guard lock(pool->mutex);
  auto* wide = static_cast<std::uint64_t*>(out);
  switch (attribute) {
    case cudaMemPoolAttrReleaseThreshold:
      *wide = pool->release_threshold;
      return;
    case cudaMemPoolAttrUsedMemCurrent:
      *wide = pool->used;
      return;
    case cudaMemPoolAttrUsedMemHigh:
      *wide = pool->used_high;
      return;
    case cudaMemPoolAttrReservedMemCurrent:
      *wide = round_up(pool->used, kReservationStep);
      return;
    case cudaMemPoolAttrReservedMemHigh:
      *wide = round_up(pool->reserved_high, kReservationStep);
      return;
    default:
      require(attribute > 0 && attribute < cudaMemPoolAttrReleaseThreshold);
      *static_cast<int*>(out) = pool->reuse_policies.try_emplace(attribute, 1).first->second;
  }
}

void set_pool_attribute(Call& call, cudaMemPool_t handle, cudaMemPoolAttr attribute, const void* value) {
  const auto pool = call.device().pools.get(handle);
  require(value != nullptr);
  const std::lock_guard lock(pool->mutex);
  if (attribute == cudaMemPoolAttrReleaseThreshold) {
    pool->release_threshold = *static_cast<const std::uint64_t*>(value);
  } else if (attribute == cudaMemPoolAttrUsedMemHigh || attribute == cudaMemPoolAttrReservedMemHigh) {
    require(*static_cast<const std::uint64_t*>(value) == 0);
    (attribute == cudaMemPoolAttrUsedMemHigh ? pool->used_high : pool->reserved_high) = pool->used;
  } else {
    require(attribute > 0 && attribute < cudaMemPoolAttrReleaseThreshold);
    pool->reuse_policies[attribute] = *static_cast<const int*>(value);
  }
}

// A pool holds nothing back, and its one device can always reach it.
void check_pool(Call& call, cudaMemPool_t pool) { call.device().pools.get(pool); }

}  // namespace

void add_pool_entries(Entries& entries) {
  entries.add<"cudaMallocAsync", malloc_async>();
  entries.add<"cudaMallocFromPoolAsync", malloc_from_pool>();
  entries.add<"cudaFreeAsync", free_async>();
  entries.add<"cudaDeviceGetDefaultMemPool", get_default_pool>();
  entries.add<"cudaDeviceGetMemPool", get_current_pool>();
  entries.add<"cudaDeviceSetMemPool", set_current_pool>();
  entries.add<"cudaMemPoolCreate", create_pool>();
  entries.add<"cudaMemPoolDestroy", destroy_pool>();
  entries.add<"cudaMemPoolGetAttribute", get_pool_attribute>();
  entries.add<"cudaMemPoolSetAttribute", set_pool_attribute>();
  entries.add<"cudaMemPoolTrimTo", check_pool>();
  entries.add<"cudaMemPoolSetAccess", check_pool>();
}

}  // namespace cuvet::cpu
