// Turns the fill pattern into zeros, in memory that holds floating-point numbers.
#include "ptx/rewrite/protocol.h"

using cuvet::ptx::protocol::kPattern;

// `words` is aligned to eight bytes. Each block takes `pairs_per_block` pairs of words.
//
// In the high word of a pair the pattern is a NaN or a double of -1e306, so it is no data. In the low word it may be
// the end of any double, unless a pair nearby shows that the elements are narrower.
extern "C" __global__ void cuvet_clear_pattern(uint32_t* words, uint64_t count, uint32_t pairs_per_block) {
  const uint64_t first = uint64_t{blockIdx.x} * pairs_per_block * 2;
  const uint64_t end = min(first + pairs_per_block * 2, count);
  bool is_narrow = false;
  for (uint64_t low = first + threadIdx.x * 2; low < end; low += blockDim.x * 2) {
    is_narrow |= low + 1 == end || (words[low] != kPattern && words[low + 1] == kPattern);
  }
  is_narrow = __syncthreads_or(is_narrow) != 0;
  // Atomic, as another stream may be writing there.
  for (uint64_t low = first + threadIdx.x * 2; low < end; low += blockDim.x * 2) {
    const bool high_is_pattern = low + 1 < end && words[low + 1] == kPattern;
    if (high_is_pattern) atomicCAS(&words[low + 1], kPattern, 0);
    if ((high_is_pattern || is_narrow) && words[low] == kPattern) atomicCAS(&words[low], kPattern, 0);
  }
}
