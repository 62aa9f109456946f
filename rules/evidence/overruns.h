#pragma once

// A buffer that is simply too small is overrun by its upload, by kernels and by its download, and so are the others
// that were given the same size. The first overrun stands for all.

#include "rules/evidence/bad_access.h"

namespace cuvet::rules {

void note_overrun(Run& run, Allocation& allocation, const Overrun& overrun);

// The finding that an overrun is part of, if any, which gains it as a related place.
Finding* join_overrun(Run& run, const Call& call, const Side& side);
Finding* join_overrun(Run& run, const BadAccess& access);

}  // namespace cuvet::rules
