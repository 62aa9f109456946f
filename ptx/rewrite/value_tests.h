#pragma once

#include "ptx/rewrite/regions.h"

namespace cuvet::ptx {

// The pattern is a NaN, and a NaN spoils every sum and product that it enters. Where several tested floats flow into
// one register, this replaces their tests with one of that register.
void merge_float_tests(const Function& function, const std::vector<Step>& steps, Region& region);

}  // namespace cuvet::ptx
