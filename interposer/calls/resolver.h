#pragma once

// Says what an address is, from the CUDA allocations, the stacks, the host heap and the loaded objects. The stack that
// a result names has been announced.

#include <span>

#include "interposer/memory/address_map.h"

namespace cuvet {

AddressMap& cuda_allocations();

// Asks the kernel about what those do not know.
Pointer resolve(Address address);

// The pointer-like words of a launch's arguments, found without a system call. None into CUDA memory is missed.
std::vector<Word> words_in(std::span<const std::uint8_t> bytes);
// Only those into CUDA memory.
std::vector<Word> cuda_words_in(std::span<const std::uint8_t> bytes);

// A bounded number from the start of host memory, which is read without faulting. None for any other memory.
std::vector<Word> words_at(const Pointer& start, std::uint64_t size);

// What the eight bytes there point at; Unknown if they are not pointer-like.
Pointer word_at(const Pointer& place);

}  // namespace cuvet
