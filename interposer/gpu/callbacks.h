#pragma once

// CUPTI's callbacks for API calls. Each costs time, so only those that can tell something are on.

#include "interposer/gpu/cupti.h"

namespace cuvet::gpu {

CUptiResult subscribe_to_calls();
void unsubscribe_from_calls();

// Only a program that calls the driver itself gets callbacks for that.
void trace_driver_calls();

}  // namespace cuvet::gpu
