#include "rules/model/run.h"

#include <algorithm>

namespace cuvet::rules {

LaunchSite* Run::apply(const Call& call) {
  last_call = call.place;
  if (call.place.api.ends_with("IpcGetMemHandle")) has_outside_writers = true;
  if (call.by_library) last_opaque_call = call.place.call;
  if (call.rejected() && call.result != kNotReady) last_failure = call.place;
  allocations.apply(call);
  order.apply(call);

  if (const auto* request = call.as<Allocate>()) {
    if (call.rejected()) {
      failed_allocation = {call.place, call.error, call.cause};
      failed_out_ = request->out.address;
    } else if (request->out.address == failed_out_) {
      failed_allocation.reset();
    }
  } else if (call.as<Free>() != nullptr) {
    last_free = call.place;
  } else if (call.as<Reset>() != nullptr) {
    broken = broken && !call.succeeded();
  } else if (call.as<GraphLaunch>() != nullptr) {
    if (call.succeeded()) launches.add_graph(call);
  } else if (const auto* launch = call.as<Launch>()) {
    if (call.succeeded()) {
      LaunchSite& site = launches.add(call, *launch);
      allocations.note_launch(call, *launch, site);
      return &site;
    }
    if (call.cause != nullptr) spoil_outputs(*launch, *call.cause);
  }
  return nullptr;
}

void Run::note(const ObjectLoaded& object) {
  for (const char* library : {"/libmpi", "/libnccl", "/libucp", "/libibverbs", "/libcufile", "/libnvshmem"}) {
    if (object.path.find(library) != std::string::npos) has_outside_writers = true;
  }
}

void Run::spoil_outputs(const Launch& launch, Finding& cause) {
  const KernelSummary& summary = kernels.summary(launch.kernel);
  const auto may_write = [&](const Word& word) {
    return !summary.complete || std::any_of(summary.accesses.begin(), summary.accesses.end(), [&](const auto& access) {
      return access.space == Space::Global && access.argument_offset == word.offset && access.access != Access::Read;
    });
  };
  for (const Word& word : launch.words) {
    Allocation* allocation = allocations.find(word.value);
    if (allocation == nullptr || !may_write(word)) continue;
    allocation->spoiled = &cause;
    if (!allocation->traffic) continue;
    for (const auto& [offset, crossing] : allocation->traffic->pointers) {
      if (Allocation* inner = allocations.find(crossing.value)) inner->spoiled = &cause;
    }
  }
}

}  // namespace cuvet::rules
