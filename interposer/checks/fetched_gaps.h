#pragma once

#include <cstddef>
#include <span>

namespace cuvet::checks {

// Programs fetch arrays with unwritten borders or tails, and get away with it because fresh memory is zero. This turns
// the fill pattern in such a copy into zeros. `copy` starts at a word of the device's memory.
//
// Of a large copy it reads only the ends and samples, unless they show a gap. A single word between written ones
// stays, as it may be data, and so does all of a copy in which gaps begin or end inside words.
void clear_fetched_gaps(std::span<std::byte> copy);

// Something may write single bytes or bits of device memory. Such a write may well leave the pattern as it was, so from
// now on no gap is known to be one.
void note_byte_writes();
bool may_have_byte_writes();

}  // namespace cuvet::checks
