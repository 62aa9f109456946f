// What rewritten code and the host share. Both g++ and nvcc compile this.
#pragma once

#include <cstdint>

#include "ptx/vocabulary.h"

namespace cuvet::ptx::protocol {

// New device memory is filled with this word. As a float it is a signalling NaN, which no arithmetic produces; as a
// pixel it is half transparent, which few are; and as a pointer it lies outside any address space.
constexpr uint32_t kPattern = 0x7FA5C3B7;

// ---- The bounds table
//
// The directory has an entry for each page, by its number modulo kPages. A page that holds several allocations has a
// leaf, with an entry for each granule. The table is a cache: a wrong entry only sends an access to the host.

constexpr uint32_t kPageBits = 21;
constexpr uint32_t kGranuleBits = 9;
constexpr uint32_t kPages = 1 << 19;
constexpr uint32_t kGranules = 1 << (kPageBits - kGranuleBits);

// Signed, so that a check may move either end by a constant. Freed memory is empty, and unknown memory is {0, 0}.
struct alignas(16) Bounds {
  int64_t begin;  // for a leaf, the bits of its granules
  int64_t end;    // if negative, the address of a leaf, negated
};

// Kernels keep the leaves of the device heap themselves, with finer granules. Pages past these go unchecked.
constexpr uint32_t kHeapGranuleBits = 4;
constexpr uint32_t kHeapLeaves = 8;
constexpr uint64_t kHeapLeafBytes = sizeof(Bounds) << (kPageBits - kHeapGranuleBits);

// ---- The slow path

// An access as the slow path gets it: its width in bytes, and these.
enum Shape : uint32_t {
  kWidthMask = 0x3F,
  kAlignmentShift = 8,  // the low bits of the address that must be zero
  kSpaceShift = 16,     // a Space: that of the origin
  kSpaceMask = 0x7,
  kHeapBlock = 1 << 19,  // in a Question: the fixed extent is a block of the device heap, and empty if that was freed
  kChecksBounds = 1 << 20,
  kFixedExtent = 1 << 21,    // the origin is the start of a variable, whose size is given
  kNarrowOffset = 1 << 22,   // the address is its origin plus an offset that was widened from 32 bits
  kTestsValue = 1 << 23,     // one lane is to be compared with the pattern
  kFloatValue = 1 << 24,     // that lane is a 32-bit float
  kWideValue = 1 << 25,      // it has 64 bits
  kUninitialized = 1 << 26,  // in a Question: the address is valid, and holds the pattern
  kLaneShift = 27,           // that lane's offset in bytes
};

enum Decision : uint32_t { kDrop, kGoAhead, kYieldZero };

constexpr uint32_t kSlotsPerSite = 2;  // for its address, and for its value

// What kernels remember of the verdicts on one site.
struct Slot {
  uint64_t guilty;               // one more than the start of the origin's bounds at the last conviction
  uint64_t count;                // of violations
  uint64_t grid, since, latest;  // the launch that has kept violating, and since when
  uint32_t convictions;
};

// After this many, a site's doubtful accesses are dropped without a question.
constexpr uint32_t kMaxConvictions = 16;

struct Question {
  uint64_t address, origin, size;
  uint64_t count;  // Slot::count before this access
  uint32_t site, shape;
  uint32_t thread[3], block[3];
};

// In mapped host memory. One kernel thread at a time raises `asked` and waits for `answered` to follow.
struct Mailbox {
  Question question;
  int64_t allowed_begin, allowed_end;  // the answer: valid memory around the address, or nothing if it is guilty
  uint32_t asked, answered;
};

constexpr uint32_t kAllowedRanges = 32;

// In device memory.
struct Control {
  Bounds allowed[kAllowedRanges];  // the latest acquittals
  uint32_t next_allowed;
  uint32_t lock;  // on the mailbox
  uint64_t mailbox;
  uint64_t heap_leaves;  // 0 until a module uses the heap
  uint32_t heap_leaves_taken;
};

// The contents of a rewritten module's one added variable.
struct Binding {
  uint64_t directory;
  uint64_t control;
  uint64_t slots;
  uint64_t first_site;  // Question::site of the module's first
};

}  // namespace cuvet::ptx::protocol
