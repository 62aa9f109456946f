#pragma once

// What rules may ask about a kernel, from its name and its PTX. Everything here is worked out without running it.

#include <optional>
#include <string>
#include <vector>

#include "interposer/events.h"
#include "rules/finding.h"

namespace cuvet {

enum class ValueKind : std::uint8_t { Unknown, Integer, Float, Pointer };

// What a kernel does with the values that it loads, as bits of a set.
enum ValueUse : std::uint8_t {
  kUsedAsNumber = 1,  // arithmetic, ordering, atomics other than bitwise ones, an index
  kUsedAsTruth = 2,   // compared with zero
  kUsedAsBytes = 4,   // masked, shifted, permuted, or given to dp4a and the like
  kMoved = 8,         // stored elsewhere
};

// One step from memory to a pointer stored there: at `offset`, or at that offset in any element of `stride` bytes.
struct Hop {
  std::int64_t offset = 0;
  std::uint64_t stride = 0;
};

// One memory access, by where its pointer comes from.
struct KernelAccess {
  Space space = Space::Global;        // Global, Constant or DynamicShared
  std::uint32_t argument_offset = 0;  // of the pointer among the launch's argument bytes, or else UINT32_MAX
  std::vector<Hop> hops;              // pointers loaded on the way; none if the argument itself is followed
  Hop place;                          // where the access is, from the last pointer
  Access access = Access::Read;
  std::uint32_t width = 0;          // bytes moved by one thread
  std::uint32_t element_width = 0;  // less than `width` for vector accesses
  ValueKind value = ValueKind::Unknown;
  std::uint8_t uses = 0;
  Location location;
  std::string variable;  // the mangled name of the __device__ or __constant__ variable that is accessed, if one is
};

struct PrintfArgument {
  std::uint32_t offset = 0, size = 0;  // in the buffer that vprintf gets
  ValueKind value = ValueKind::Unknown;
};

struct PrintfCall {
  std::vector<std::string> formats;  // more than one if the format is chosen at run time
  std::vector<PrintfArgument> arguments;
  Location location;
};

struct KernelSummary {
  std::string name;                          // as the user wrote it, without parameters
  std::vector<std::string> parameter_types;  // from the mangled name, such as "double const*"; none for extern "C"
  bool has_ptx = false;
  bool complete = false;  // every access was traced to its origin
  std::vector<KernelAccess> accesses;
  std::vector<PrintfCall> printf_calls;
  Location location;
};

// The bytes that an access touches in one launch, counted from its pointer.
struct Reach {
  bool executed = false;  // some thread certainly makes the access; false if none does or it depends on data
  bool never = false;     // no thread makes it
  // When known: the lowest byte that is certainly touched, and just past the highest.
  std::optional<std::int64_t> begin, end;
};

class KernelInfo {
 public:
  virtual ~KernelInfo() = default;
  virtual const KernelSummary& summary(KernelId kernel) = 0;
  // `access` indexes the summary's accesses. It costs microseconds, so do not ask for every launch.
  virtual Reach reach(const Launch& launch, std::size_t access) = 0;
};

}  // namespace cuvet
