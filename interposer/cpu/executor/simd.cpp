#include "interposer/cpu/executor/simd.h"

namespace cuvet::cpu {
namespace {

VectorLevel detect_vector_level() {
  // A program can launch a kernel before this library's constructors have run.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return VectorLevel::Baseline;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512cd");
  return has_avx512 ? VectorLevel::Avx512 : VectorLevel::Avx2;
}

}  // namespace

VectorLevel& vector_level() {
  static VectorLevel level = detect_vector_level();
  return level;
}

}  // namespace cuvet::cpu
