// What the device says of itself: an H100's limits.
#pragma once

#include <driver_types.h>

#include <optional>

#include "interposer/events.h"

namespace cuvet::cpu {

enum class RuntimeVersion : std::uint8_t { Cuda12, Cuda13 };

constexpr std::size_t kDeviceMemory = 85'017'493'504;
constexpr std::size_t kAllocationStep = 512;
constexpr DeviceLimits kLimits{.memory = kDeviceMemory};
constexpr const char* kDeviceName = "cuvet CPU device";
constexpr int kHighestStreamPriority = -5;

// Empty for a number that names no attribute.
std::optional<int> device_attribute(int attribute);
// Fills in a cudaDeviceProp as that version lays it out.
void write_properties(void* out, RuntimeVersion version);

std::uint32_t threads_allowed_by_registers(std::uint32_t registers);

}  // namespace cuvet::cpu
