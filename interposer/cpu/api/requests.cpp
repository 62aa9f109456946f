#include "interposer/cpu/api/requests.h"

#include <cstring>

#include "interposer/cpu/device/occupancy.h"

namespace cuvet::cpu {
namespace {

Region symbol_region(const void* symbol, std::size_t offset) {
  const auto memory = Device::instance().modules.symbol(symbol);
  return describe::symbol(symbol, offset, memory ? reinterpret_cast<const void*>(memory->address) : nullptr);
}

// Region::span, where the numbers may be anything.
std::size_t checked_span(const Region& region, const Extent& extent) {
  using Wide = unsigned __int128;
  const Wide slices = Wide{extent.slices - 1} * region.slice_pitch;
  const Wide rows = Wide{extent.rows - 1} * region.pitch;
  require(slices <= SIZE_MAX && rows <= SIZE_MAX && slices + rows + extent.width <= SIZE_MAX);
  return region.span(extent);
}

// Memory that CUDA does not know is taken for the host's, unless the call says that it is a device's.
Rows rows_in_memory(Device& device, const Region& region, const Extent& extent, bool must_be_known) {
  const Address start = region.pointer.address;
  const std::size_t span = checked_span(region, extent);
  const auto allocation = region.named ? device.modules.symbol(reinterpret_cast<const void*>(region.symbol.address))
                                       : device.memory.find(start);
  require(allocation || !region.named, cudaErrorInvalidSymbol);
  if (!allocation) {
    require(!must_be_known && start != 0);
    return {reinterpret_cast<std::byte*>(start), region.pitch, region.slice_pitch, MemoryKind::HostOther};
  }
  require(allocation->holds(start, span));
  return {allocation->bytes_at(start), region.pitch, region.slice_pitch, allocation->kind};
}

Rows rows_in_array(Device& device, const ArrayPlace& place, const Extent& extent) {
  const auto array = device.images.arrays.get(place.array);
  const Image& image = array->image();
  const auto fits = [](std::size_t first, std::size_t count, std::size_t all) {
    return first <= all && count <= all - first;
  };
  require(fits(place.first.y, extent.rows, image.height) && fits(place.first.z, extent.slices, image.depth));
  require(fits(place.first.x, extent.width, image.row_pitch * (place.wraps ? image.height - place.first.y : 1)));
  Rows rows{image.bytes, image.row_pitch, image.slice_pitch, MemoryKind::Device, array};
  rows.first = rows.row(place.first.y, place.first.z) + place.first.x;
  return rows;
}

bool has_room_for_rows(const Region& region, const Extent& extent) {
  return region.opaque || region.pitch >= extent.width || (extent.rows == 1 && extent.slices == 1 && region.pitch == 0);
}

std::size_t element_size_of(cudaArray_t handle) {
  const auto array = Device::instance().images.arrays.find(handle);
  return array != nullptr ? element_size(array->format) : 1;
}

bool fits(cuvet::Dim3 shape, cuvet::Dim3 limit) {
  return shape.x - 1 < limit.x && shape.y - 1 < limit.y && shape.z - 1 < limit.z;
}

std::uint64_t volume_of(cuvet::Dim3 shape) { return std::uint64_t{shape.x} * shape.y * shape.z; }

cudaError_t launch_error(const LoadedKernel& kernel, const cuvet::Launch& launch, RuntimeVersion version) {
  const std::uint64_t threads = volume_of(launch.block);
  if (!fits(launch.grid, kLimits.grid) || !fits(launch.block, kLimits.block) || threads > kLimits.threads_per_block) {
    return version == RuntimeVersion::Cuda12 ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue;
  }
  if (kernel.code->max_threads != 0 && threads > kernel.code->max_threads) return cudaErrorInvalidValue;
  if (const auto& shape = kernel.code->required_block;
      shape && launch.block != cuvet::Dim3{shape->x, shape->y, shape->z}) {
    return cudaErrorInvalidValue;
  }
  if (launch.dynamic_shared > kernel.max_dynamic_shared) return cudaErrorInvalidValue;
  if (threads > kernel.max_threads) return cudaErrorLaunchOutOfResources;
  if (launch.cooperative) {
    const std::uint64_t resident = resident_blocks(kernel, static_cast<int>(threads), launch.dynamic_shared);
    if (volume_of(launch.grid) > resident * kLimits.multiprocessors) return cudaErrorCooperativeLaunchTooLarge;
  }
  return cudaSuccess;
}

}  // namespace

CopyRequest CopyRequest::linear(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return {describe::copy(to, from, bytes, kind)};
}

CopyRequest CopyRequest::to_symbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset,
                                   cudaMemcpyKind kind) {
  return {describe::copy(symbol_region(symbol, offset), describe::linear(from), {bytes}, kind)};
}

CopyRequest CopyRequest::from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                     cudaMemcpyKind kind) {
  return {describe::copy(describe::linear(to), symbol_region(symbol, offset), {bytes}, kind)};
}

CopyRequest CopyRequest::volume(const cudaMemcpy3DParms* parameters) {
  const cudaMemcpy3DParms& p = required(parameters);
  const std::size_t element = element_size_of(p.dstArray != nullptr ? p.dstArray : p.srcArray);
  return {describe::copy_3d(p, p.kind, element),
          {p.dstArray, {p.dstPos.x * element, p.dstPos.y, p.dstPos.z}},
          {p.srcArray, {p.srcPos.x * element, p.srcPos.y, p.srcPos.z}}};
}

CopyWork CopyRequest::check(Device& device) const {
  const Direction direction = copy.direction;
  const bool inferred = direction == Direction::Inferred;
  const bool to_device = direction == Direction::HostToDevice || direction == Direction::DeviceToDevice;
  const bool from_device = direction == Direction::DeviceToHost || direction == Direction::DeviceToDevice;
  const auto agrees = [&](const Region& side, bool on_device) {
    return inferred || on_device || !(side.opaque || side.named);
  };
  if (is_empty(copy.extent)) return {.extent = copy.extent};
  require(has_room_for_rows(copy.to, copy.extent) && has_room_for_rows(copy.from, copy.extent),
          copy.extent.rows > 1 ? cudaErrorInvalidPitchValue : cudaErrorInvalidValue);
  require(direction != Direction::Invalid && agrees(copy.to, to_device) && agrees(copy.from, from_device),
          cudaErrorInvalidMemcpyDirection);
  const auto rows = [&](const Region& side, const ArrayPlace& place, bool on_device) {
    return side.opaque ? rows_in_array(device, place, copy.extent)
                       : rows_in_memory(device, side, copy.extent, on_device);
  };
  return {rows(copy.to, to, to_device), rows(copy.from, from, from_device), copy.extent};
}

FillWork FillRequest::check(Device& device) const {
  const std::size_t size = memset.value_size;
  require(size == 1 || size == 2 || size == 4);
  if (is_empty(memset.extent)) return {.extent = memset.extent};
  require(memset.to.pointer.address % size == 0);
  require(memset.extent.rows == 1 || memset.to.pitch >= memset.extent.width);
  return {rows_in_memory(device, memset.to, memset.extent, true), memset.extent,
          static_cast<std::uint32_t>(memset.value), size};
}

LaunchRequest::LaunchRequest(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t dynamic_shared,
                             bool cooperative)
    : launch{.grid = {grid.x, grid.y, grid.z},
             .block = {block.x, block.y, block.z},
             .dynamic_shared = dynamic_shared,
             .cooperative = cooperative} {
  try {
    Modules& modules = Device::instance().modules;
    require(function != nullptr, cudaErrorInvalidDeviceFunction);
    kernel = modules.kernel(function);
    require(kernel != nullptr, cudaErrorInvalidResourceHandle);
    if (kernel->id == 0) modules.announce(*kernel);
    launch.kernel = kernel->id;
    launch.arguments.resize(kernel->parameter_bytes);
    for (const auto& [offset, size] : kernel->parameters) {
      std::memcpy(launch.arguments.data() + offset, required(arguments), size);
      ++arguments;
    }
  } catch (const Failure& failure) {
    error = failure.code;
  }
}

KernelWork LaunchRequest::check(Device& device, RuntimeVersion version) const {
  if (error != cudaSuccess) fail(error);
  if (const cudaError_t code = launch_error(*kernel, launch, version); code != cudaSuccess) {
    device.modules.announce(*kernel);
    fail(code);
  }
  return {kernel,
          {launch.grid.x, launch.grid.y, launch.grid.z},
          {launch.block.x, launch.block.y, launch.block.z},
          static_cast<std::uint32_t>(launch.dynamic_shared),
          launch.cooperative,
          launch.arguments};
}

}  // namespace cuvet::cpu
