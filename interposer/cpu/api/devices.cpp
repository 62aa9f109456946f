#include <cstdio>

#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {
namespace {

template <int kValue>
void get_constant(Call& /*call*/, int* out) {
  required(out) = kValue;
}

void set_device(Call& /*call*/, int ordinal) { require_device_zero(ordinal); }

template <RuntimeVersion kVersion>
void get_properties(Call& /*call*/, char* out, int ordinal) {
  require(out != nullptr);
  require_device_zero(ordinal);
  write_properties(out, kVersion);
}

void get_attribute(Call& /*call*/, int* out, int attribute, int ordinal) {
  require_device_zero(ordinal);
  const auto value = device_attribute(attribute);
  require(value.has_value());
  required(out) = *value;
}

void get_bus_id(Call& /*call*/, char* out, int size, int ordinal) {
  require_device_zero(ordinal);
  require(out != nullptr && std::snprintf(out, std::max(size, 0), "0000:00:00.0") < size);
}

void get_limit(Call& call, std::size_t* out, cudaLimit which) { required(out) = call.device().limit(which); }

void set_limit(Call& call, cudaLimit which, std::size_t value) { call.device().set_limit(which, value); }

void get_flags(Call& call, unsigned* out) { required(out) = call.device().flags | cudaDeviceMapHost; }

void set_flags(Call& call, unsigned flags) {
  require((flags & ~cudaDeviceMask) == 0);
  call.device().flags = flags;
}

void get_priority_range(Call& /*call*/, int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = kHighestStreamPriority;
}

void can_access_peer(Call& /*call*/, int* out, int ordinal, int peer) {
  require_device_zero(ordinal);
  require_device_zero(peer);
  required(out) = 0;
}

void enable_peer_access(Call& /*call*/, int peer) {
  require_device_zero(peer);
  fail(cudaErrorPeerAccessUnsupported);
}

void disable_peer_access(Call& /*call*/, int peer) {
  require_device_zero(peer);
  fail(cudaErrorPeerAccessNotEnabled);
}

void synchronize(Call& call) {
  Device& device = call.begin_blocking(describe::wait_device());
  device.wait(device.streams.pending_on_device());
}

void reset(Call& call) {
  call.enter(describe::blocking(Reset{}));
  require(!Queue::is_running_task(), cudaErrorNotPermitted);
  Device::instance().reset();
}

}  // namespace

void add_device_entries(Entries& entries) {
  if (entries.is_cuda_12()) {
    entries.add<"cudaGetDeviceProperties", get_properties<RuntimeVersion::Cuda12>>("cudaGetDeviceProperties_v2");
    entries.add<"cudaRuntimeGetVersion", get_constant<12000>>();
    entries.add<"cudaThreadSynchronize", synchronize>();
    entries.add<"cudaThreadExit", reset>();
  } else {
    entries.add<"cudaGetDeviceProperties", get_properties<RuntimeVersion::Cuda13>>();
    entries.add<"cudaRuntimeGetVersion", get_constant<13000>>();
  }
  entries.add<"cudaDriverGetVersion", get_constant<13000>>();
  entries.add<"cudaGetDeviceCount", get_constant<1>>();
  entries.add<"cudaGetDevice", get_constant<0>>();
  entries.add<"cudaChooseDevice", get_constant<0>>();
  entries.add<"cudaSetDevice", set_device>();
  entries.add<"cudaInitDevice", set_device>();
  entries.add<"cudaSetValidDevices", accept_hint>();
  entries.add<"cudaDeviceGetAttribute", get_attribute>();
  entries.add<"cudaDeviceGetPCIBusId", get_bus_id>();
  entries.add<"cudaDeviceGetLimit", get_limit>();
  entries.add<"cudaDeviceSetLimit", set_limit>();
  entries.add<"cudaGetDeviceFlags", get_flags>();
  entries.add<"cudaSetDeviceFlags", set_flags>();
  entries.add<"cudaDeviceGetStreamPriorityRange", get_priority_range>();
  entries.add<"cudaDeviceCanAccessPeer", can_access_peer>();
  entries.add<"cudaDeviceEnablePeerAccess", enable_peer_access>();
  entries.add<"cudaDeviceDisablePeerAccess", disable_peer_access>();
  entries.add<"cudaDeviceSynchronize", synchronize>();
  entries.add<"cudaDeviceReset", reset>();
  entries.add<"cudaDeviceGetCacheConfig", get_constant<cudaFuncCachePreferNone>>();
  entries.add<"cudaDeviceGetSharedMemConfig", get_constant<1>>();  // banks of four bytes
  entries.add<"cudaDeviceSetCacheConfig", accept_hint>();
  entries.add<"cudaDeviceSetSharedMemConfig", accept_hint>();
  entries.add<"cudaCtxResetPersistingL2Cache", accept_hint>();
  entries.add<"cudaProfilerStart", accept_hint>();
  entries.add<"cudaProfilerStop", accept_hint>();
}

}  // namespace cuvet::cpu
