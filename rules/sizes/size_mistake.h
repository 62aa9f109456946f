#pragma once

// Works out what a size was meant to be, once something shows that it was wrong.

#include <optional>
#include <string>
#include <vector>

#include "rules/evidence/bad_access.h"
#include "rules/evidence/naming.h"
#include "rules/evidence/spelling.h"

namespace cuvet::rules {

// What sizeof gives for a std::vector.
constexpr std::uint64_t kVectorBytes = 24;

struct SizeMistake {
  enum class Kind : std::uint8_t {
    Count,       // n
    Sizeof,      // n * sizeof(other type)
    Pointer,     // sizeof(pointer), or of a vector
    Twice,       // n * sizeof(T) * sizeof(T)
    OneTerm,     // n + 1 * sizeof(T)
    OneElement,  // sizeof(T)
  };
  enum class Sizes : std::uint8_t { Buffer, Transfer, SharedMemory };

  Kind kind = Kind::Count;
  Sizes sizes = Sizes::Buffer;
  Place place;              // the call that was given the size
  std::uint64_t bytes = 0;  // what it was given
  std::uint64_t count = 0;  // the elements that were meant
  Element element;
  std::string name;      // of the buffer, if it has one
  std::string evidence;  // for the count
  SizeSpelling spelling;
  Allocation* allocation = nullptr;  // the one that is too small, if any

  bool is_unscaled() const { return kind == Kind::Count || kind == Kind::OneTerm; }
  std::uint64_t intended() const { return count * element.size; }
  std::uint64_t unit() const { return bytes / count; }
};

// Something that suggests how many elements were meant.
struct CountHint {
  enum class Source : std::uint8_t { Other, Buffer, Arguments };

  std::uint64_t count = 0;
  std::string evidence;
  Source source = Source::Other;
};

// Whether the user's own code chose its size.
bool is_users_buffer(const Allocation* allocation);
// What an allocation was given, ready for fit().
SizeMistake sized(Run& run, Allocation& allocation, Element element);

// The sizes of the buffers that it was copied from and to.
void add_peer_hints(const Allocation& allocation, std::uint64_t element_size, std::vector<CountHint>& hints);
// The integer arguments of a launch, their products, and its numbers of threads.
std::vector<CountHint> launch_hints(Run& run, const Launch& launch);
// Whether `count` is among the launch's arguments or their products.
bool is_given(const std::vector<CountHint>& hints, std::uint64_t count);
// Whether the launch has `count` threads, with its last block rounded up.
bool has_a_thread_each(const Launch& launch, std::uint64_t count);
// Completes `given`, which has its bytes, element and spelling, if a hint and the spelling agree on a mistake.
std::optional<SizeMistake> fit(SizeMistake given, const std::vector<CountHint>& hints);

}  // namespace cuvet::rules
