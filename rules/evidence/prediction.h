#pragma once

// Bad accesses of kernels that ran without checks, worked out from their code and their arguments.

#include <span>
#include <vector>

#include "rules/evidence/bad_access.h"

namespace cuvet::rules {

// Those that the launch certainly makes.
std::vector<BadAccess> certain_accesses(Run& run, LaunchRecord& record);

// Those that would explain a sticky error.
std::vector<BadAccess> accesses_behind_fault(Run& run, std::span<LaunchRecord* const> suspects, std::int32_t error);

// Where an access's pointer leads in one launch, through the pointers that copies stored in device memory.
std::optional<Pointer> target_of(Run& run, const LaunchRecord& record, const KernelAccess& access);

}  // namespace cuvet::rules
