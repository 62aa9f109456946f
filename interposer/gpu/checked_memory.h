#pragma once

// Memory calls, made so that red zones and the quarantine do not show.

#include "interposer/gpu/driver_call.h"

namespace cuvet::gpu {

CUresult run_allocate(DriverCall& call, const Allocate& allocate);
CUresult run_free(DriverCall& call, const Free& free);
CUresult run_copy(DriverCall& call, const Copy& copy);
CUresult run_memset(DriverCall& call, const Memset& memset);
// Nothing unless the call asks about memory.
std::optional<CUresult> run_memory_query(DriverCall& call);
// Tries again without the quarantine, if the driver is out of memory.
CUresult forward_making_room(const DriverCall& call);

}  // namespace cuvet::gpu
