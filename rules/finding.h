#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

enum class Severity : std::uint8_t { Warning, Error };

// Whose code a place is in.
enum class Owner : std::uint8_t {
  User,
  Toolkit,  // NVIDIA's headers, generated launch stubs, and the static runtime, all compiled into the user's program
  System,   // the C and C++ libraries and their headers, and the Python interpreter
  Library,  // a vendor's library or a Python package
};

struct Location {
  std::string file;  // empty when not known
  std::uint32_t line = 0;
  std::string function;
  std::string object;  // the executable or library
  Owner owner = Owner::User;
  bool operator==(const Location&) const = default;
};

struct RelatedPlace {
  std::string label;
  Location location;
};

// For drawing: a buffer, and the byte ranges that matter to the mistake. Ranges may lie outside it.
struct BufferPicture {
  struct Range {
    enum class Kind : std::uint8_t { Allocated, Copied, Accessed, Intended } kind = Kind::Allocated;
    std::int64_t begin = 0, end = 0;
  };
  std::string name;
  std::uint64_t element_size = 1;
  std::vector<Range> ranges;
};

// For drawing: a pointer that is followed on one side and points into the other.
struct CrossingPicture {
  bool followed_on_host = true;
  std::string pointer;  // such as "orders[0].items"
  std::string target;   // such as "16 bytes of device heap"
};

struct Finding {
  std::uint32_t id = 0;  // stays the same while the finding gains consequences; unique within one process
  std::string rule;
  Severity severity = Severity::Error;
  std::string message;
  std::vector<std::string> notes;  // the evidence, a line each
  std::string fix;
  std::uint64_t count = 1;
  Location location;
  std::vector<RelatedPlace> related;
  std::vector<Location> stack;
  std::uint64_t time_ns = 0;  // of the cause, on the events' clock
  std::optional<BufferPicture> buffer;
  std::optional<CrossingPicture> crossing;
};

}  // namespace cuvet
