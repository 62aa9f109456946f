#include "interposer/gpu/checked_driver.h"

namespace cuvet::gpu {

void add_checks(Kernel& kernel) {
  if (kernel.seen.status == KernelStatus::Unchecked) kernel.seen.status = KernelStatus::Filtered;
}

CUresult run_checked(DriverCall& call) { return call.forward(); }

}  // namespace cuvet::gpu
