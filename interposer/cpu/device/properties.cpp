#include "interposer/cpu/device/properties.h"

#include <algorithm>
#include <cstring>

#include "interposer/cpu/device/range_allocator.h"

namespace cuvet::cpu {
namespace {

// How cudaDeviceProp holds a value.
enum class Field : std::uint8_t { Int, Size, IntInCuda12 };

struct Row {
  int attribute;
  int value;
  Field field = Field::Int;
};

constexpr int kNoAttribute = 0;

// In the order of cudaDeviceProp's members, from the one after totalGlobalMem.
constexpr Row kRows[] = {
    {cudaDevAttrMaxSharedMemoryPerBlock, kLimits.shared_per_block, Field::Size},
    {cudaDevAttrMaxRegistersPerBlock, kLimits.registers_per_block},
    {cudaDevAttrWarpSize, 32},
    {cudaDevAttrMaxPitch, 2147483647, Field::Size},
    {cudaDevAttrMaxThreadsPerBlock, kLimits.threads_per_block},
    {cudaDevAttrMaxBlockDimX, kLimits.block.x},
    {cudaDevAttrMaxBlockDimY, kLimits.block.y},
    {cudaDevAttrMaxBlockDimZ, kLimits.block.z},
    {cudaDevAttrMaxGridDimX, kLimits.grid.x},
    {cudaDevAttrMaxGridDimY, kLimits.grid.y},
    {cudaDevAttrMaxGridDimZ, kLimits.grid.z},
    {cudaDevAttrClockRate, 1980000, Field::IntInCuda12},
    {cudaDevAttrTotalConstantMemory, 65536, Field::Size},
    {cudaDevAttrComputeCapabilityMajor, kLimits.architecture / 10},
    {cudaDevAttrComputeCapabilityMinor, kLimits.architecture % 10},
    {cudaDevAttrTextureAlignment, 512, Field::Size},
    {cudaDevAttrTexturePitchAlignment, 32, Field::Size},
    {cudaDevAttrGpuOverlap, 1, Field::IntInCuda12},
    {cudaDevAttrMultiProcessorCount, kLimits.multiprocessors},
    {cudaDevAttrKernelExecTimeout, 0, Field::IntInCuda12},
    {cudaDevAttrIntegrated, 0},
    {cudaDevAttrCanMapHostMemory, 1},
    {cudaDevAttrComputeMode, cudaComputeModeDefault, Field::IntInCuda12},
    {cudaDevAttrMaxTexture1DWidth, 131072},
    {cudaDevAttrMaxTexture1DMipmappedWidth, 32768},
    {cudaDevAttrMaxTexture1DLinearWidth, 268435456, Field::IntInCuda12},
    {cudaDevAttrMaxTexture2DWidth, 131072},
    {cudaDevAttrMaxTexture2DHeight, 65536},
    {cudaDevAttrMaxTexture2DMipmappedWidth, 32768},
    {cudaDevAttrMaxTexture2DMipmappedHeight, 32768},
    {cudaDevAttrMaxTexture2DLinearWidth, 131072},
    {cudaDevAttrMaxTexture2DLinearHeight, 65000},
    {cudaDevAttrMaxTexture2DLinearPitch, 2097120},
    {cudaDevAttrMaxTexture2DGatherWidth, 32768},
    {cudaDevAttrMaxTexture2DGatherHeight, 32768},
    {cudaDevAttrMaxTexture3DWidth, 16384},
    {cudaDevAttrMaxTexture3DHeight, 16384},
    {cudaDevAttrMaxTexture3DDepth, 16384},
    {cudaDevAttrMaxTexture3DWidthAlt, 8192},
    {cudaDevAttrMaxTexture3DHeightAlt, 8192},
    {cudaDevAttrMaxTexture3DDepthAlt, 32768},
    {cudaDevAttrMaxTextureCubemapWidth, 32768},
    {cudaDevAttrMaxTexture1DLayeredWidth, 32768},
    {cudaDevAttrMaxTexture1DLayeredLayers, 2048},
    {cudaDevAttrMaxTexture2DLayeredWidth, 32768},
    {cudaDevAttrMaxTexture2DLayeredHeight, 32768},
    {cudaDevAttrMaxTexture2DLayeredLayers, 2048},
    {cudaDevAttrMaxTextureCubemapLayeredWidth, 32768},
    {cudaDevAttrMaxTextureCubemapLayeredLayers, 2046},
    {cudaDevAttrMaxSurface1DWidth, 32768},
    {cudaDevAttrMaxSurface2DWidth, 131072},
    {cudaDevAttrMaxSurface2DHeight, 65536},
    {cudaDevAttrMaxSurface3DWidth, 16384},
    {cudaDevAttrMaxSurface3DHeight, 16384},
    {cudaDevAttrMaxSurface3DDepth, 16384},
    {cudaDevAttrMaxSurface1DLayeredWidth, 32768},
    {cudaDevAttrMaxSurface1DLayeredLayers, 2048},
    {cudaDevAttrMaxSurface2DLayeredWidth, 32768},
    {cudaDevAttrMaxSurface2DLayeredHeight, 32768},
    {cudaDevAttrMaxSurface2DLayeredLayers, 2048},
    {cudaDevAttrMaxSurfaceCubemapWidth, 32768},
    {cudaDevAttrMaxSurfaceCubemapLayeredWidth, 32768},
    {cudaDevAttrMaxSurfaceCubemapLayeredLayers, 2046},
    {cudaDevAttrSurfaceAlignment, 512, Field::Size},
    {cudaDevAttrConcurrentKernels, 1},
    {cudaDevAttrEccEnabled, 1},
    {cudaDevAttrPciBusId, 0},
    {cudaDevAttrPciDeviceId, 0},
    {cudaDevAttrPciDomainId, 0},
    {cudaDevAttrTccDriver, 0},
    {cudaDevAttrAsyncEngineCount, 3},
    {cudaDevAttrUnifiedAddressing, 1},
    {cudaDevAttrMemoryClockRate, 2619000, Field::IntInCuda12},
    {cudaDevAttrGlobalMemoryBusWidth, 5120},
    {cudaDevAttrL2CacheSize, 52428800},
    {cudaDevAttrMaxPersistingL2CacheSize, 32768000},
    {cudaDevAttrMaxThreadsPerMultiProcessor, 2048},
    {cudaDevAttrStreamPrioritiesSupported, 1},
    {cudaDevAttrGlobalL1CacheSupported, 1},
    {cudaDevAttrLocalL1CacheSupported, 1},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 233472, Field::Size},
    {cudaDevAttrMaxRegistersPerMultiprocessor, 65536},
    {cudaDevAttrManagedMemory, 1},
    {cudaDevAttrIsMultiGpuBoard, 0},
    {cudaDevAttrMultiGpuBoardGroupID, 0},
    {cudaDevAttrHostNativeAtomicSupported, 0},
    {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2, Field::IntInCuda12},
    {cudaDevAttrPageableMemoryAccess, 0},
    {cudaDevAttrConcurrentManagedAccess, 1},
    {cudaDevAttrComputePreemptionSupported, 1},
    {cudaDevAttrCanUseHostPointerForRegisteredMem, 1},
    {cudaDevAttrCooperativeLaunch, 1},
    {kNoAttribute, 0, Field::IntInCuda12},  // cooperativeMultiDeviceLaunch
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, kLimits.shared_per_block_opt_in, Field::Size},
    {cudaDevAttrPageableMemoryAccessUsesHostPageTables, 0},
    {cudaDevAttrDirectManagedMemAccessFromHost, 0},
    {cudaDevAttrMaxBlocksPerMultiprocessor, 32},
    {cudaDevAttrMaxAccessPolicyWindowSize, 134217728},
    {cudaDevAttrReservedSharedMemoryPerBlock, 1024, Field::Size},
    {cudaDevAttrHostRegisterSupported, 1},
    {cudaDevAttrSparseCudaArraySupported, 0},
    {cudaDevAttrHostRegisterReadOnlySupported, 0},
    {cudaDevAttrTimelineSemaphoreInteropSupported, 0},
    {cudaDevAttrMemoryPoolsSupported, 1},
};

// Those that have no row tell of features that the CPU device lacks, and are 0, as are the struct's later members.
constexpr int kLastAttribute = 147;

// What the two layouts begin with.
struct Head {
  char name[256];
  char uuid[16];
  char luid[8];
  unsigned luid_device_node_mask;
  std::size_t total_memory;
};

}  // namespace

std::optional<int> device_attribute(int attribute) {
  if (attribute <= kNoAttribute || attribute > kLastAttribute) return std::nullopt;
  const Row* row = std::find_if(std::begin(kRows), std::end(kRows), [&](Row r) { return r.attribute == attribute; });
  return row != std::end(kRows) ? row->value : 0;
}

void write_properties(void* out, RuntimeVersion version) {
  constexpr std::size_t kSizeInCuda12 = 1032;
  constexpr std::size_t kSizeInCuda13 = 1008;
  std::memset(out, 0, version == RuntimeVersion::Cuda12 ? kSizeInCuda12 : kSizeInCuda13);
  Head& head = *static_cast<Head*>(out);
  std::memcpy(head.name, kDeviceName, std::strlen(kDeviceName));
  head.total_memory = kDeviceMemory;
  std::size_t offset = sizeof head;
  for (const Row& row : kRows) {
    if (row.field == Field::IntInCuda12 && version != RuntimeVersion::Cuda12) continue;
    const std::size_t size = row.field == Field::Size ? sizeof(std::size_t) : sizeof(int);
    offset = round_up(offset, size);
    std::memcpy(static_cast<char*>(out) + offset, &row.value, sizeof row.value);
    offset += size;
  }
}

// Each of a multiprocessor's four partitions gives whole warps their registers, eight to a thread at a time.
std::uint32_t threads_allowed_by_registers(std::uint32_t registers) {
  constexpr std::uint32_t kPartitions = 4;
  constexpr std::uint32_t kWarpSize = 32;
  const std::uint32_t per_warp = round_up(std::max(registers, 1U), 8) * kWarpSize;
  const std::uint32_t warps = kLimits.registers_per_block / kPartitions / per_warp * kPartitions;
  return std::min(warps * kWarpSize, kLimits.threads_per_block);
}

}  // namespace cuvet::cpu
