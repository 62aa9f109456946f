// Turns the fill pattern into zeros, and leaves data that equals it by chance.
#include "ptx/rewrite/protocol.h"

using cuvet::ptx::protocol::kPattern;

// `words` is aligned to eight bytes. Each block takes `pairs_per_block` pairs of words.
//
// A pair that holds the pattern twice is unwritten. One word alone may be an integer or the end of a double, unless a
// gap nearby starts in the middle of a pair: that is how an array of floats with ragged rows looks.
extern "C" __global__ void cuvet_clear_pattern(uint32_t* words, uint64_t count, uint32_t pairs_per_block) {
  const uint64_t first = uint64_t{blockIdx.x} * pairs_per_block * 2;
  const uint64_t end = min(first + pairs_per_block * 2, count);
  const auto is_pattern = [&](uint64_t word) { return word < count && words[word] == kPattern; };
  bool is_ragged = false;
  for (uint64_t low = first + threadIdx.x * 2; low < end; low += blockDim.x * 2) {
    is_ragged |= low + 1 == count || (!is_pattern(low) && is_pattern(low + 1) && is_pattern(low + 2));
  }
  is_ragged = __syncthreads_or(is_ragged) != 0;
  for (uint64_t low = first + threadIdx.x * 2; low < end; low += blockDim.x * 2) {
    const bool in_low = is_pattern(low), in_high = is_pattern(low + 1);
    // Atomic, as another stream may be writing there.
    if (in_low && (in_high || is_ragged)) atomicCAS(&words[low], kPattern, 0);
    if (in_high && (in_low || is_ragged)) atomicCAS(&words[low + 1], kPattern, 0);
  }
}
