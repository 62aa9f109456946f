#pragma once

// Questions to the kernel about this process's memory. None of them faults or changes errno.

#include <optional>

#include "interposer/events.h"

namespace cuvet {

struct Range {
  Address start = 0, end = 0;
  bool contains(Address address) const { return address - start < end - start; }
};

struct Mapping {
  Range range;
  bool readable = false;
  bool shared = false;
};

// How many of the bytes could be read.
std::size_t read_safely(Address from, void* to, std::size_t size);

// With system calls alone, so that a signal handler may use it. Empty on failure.
std::string read_whole_file(const char* path);

// Slow: it reads /proc/self/maps.
std::optional<Mapping> mapping_at(Address address);

Range stack_of_this_thread();

}  // namespace cuvet
