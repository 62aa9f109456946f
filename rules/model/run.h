#pragma once

#include <optional>
#include <unordered_map>

#include "rules/kernel_info.h"
#include "rules/model/allocations.h"
#include "rules/model/launches.h"
#include "rules/model/stream_order.h"
#include "rules/program_info.h"

namespace cuvet::rules {

// What is known of one process so far. Rules see a call before it is applied here.
struct Run {
  Run(ProgramInfo& program_info, KernelInfo& kernel_info) : program(program_info), kernels(kernel_info) {}

  // Returns the record of a successful launch.
  LaunchSite* apply(const Call& call);
  void note(const ObjectLoaded& object);
  const KernelSeen& kernel(KernelId id) { return seen_kernels[id]; }
  // Blames `cause` for whatever the launch leaves unwritten.
  void spoil_outputs(const Launch& launch, Finding& cause);

  ProgramInfo& program;
  KernelInfo& kernels;
  DeviceSeen device;
  std::unordered_map<KernelId, KernelSeen> seen_kernels;
  StreamOrder order;
  Launches launches{order};
  Allocations allocations;

  struct FailedAllocation {
    Place place;
    std::string error;
    Finding* cause = nullptr;
  };
  std::optional<FailedAllocation> failed_allocation;  // the latest, unless a retry has succeeded
  Place last_call, last_failure;
  Place last_free;
  CallId last_opaque_call = 0;       // by a library, which may write memory in ways that have no event
  bool has_outside_writers = false;  // another process or a network card may write its device memory
  bool broken = false;               // a kernel faulted, so every call fails
  bool reached_exit = false;

 private:
  Address failed_out_ = 0;
};

}  // namespace cuvet::rules
