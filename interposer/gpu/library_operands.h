#pragma once

// A numerical library may read memory that nothing wrote and come to no harm, as fresh memory is zero. The fill pattern
// would make its results NaNs, with no check inside to say why. So it gets zeros.

#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/driver_call.h"

namespace cuvet::gpu {

constexpr const char* kClearingKernel = "cuvet_clear_pattern";

// Before a launch: clears the pattern from each allocation in `arguments`, the first time that a library is given it.
void clear_operands(CheckedContext& context, const DriverCall& launch, std::span<const Word> arguments);

}  // namespace cuvet::gpu
