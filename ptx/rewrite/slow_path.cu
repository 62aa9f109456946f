// The device functions that rewritten code calls once a quick check has failed. Their PTX is added to each module, so
// they keep to instructions that every target has, and to few registers, which count for each kernel.

#include "ptx/rewrite/protocol.h"

using namespace cuvet::ptx::protocol;
using cuvet::ptx::Space;

extern "C" {
__constant__ Binding __cuvet_binding;
}

namespace {

constexpr uint64_t kSecond = 1000000000;

template <typename T>
__device__ __forceinline__ volatile T* at(uint64_t address) {
  __builtin_assume(__isGlobal(reinterpret_cast<void*>(address)));
  return reinterpret_cast<volatile T*>(address);
}

// Of shared, local or constant memory. In a module with no constant bank, __isGlobal puts that window at null.
__device__ __forceinline__ bool is_in_window(uint64_t address) {
  constexpr uint64_t kLowestWindow = 1 << 24;
  return address >= kLowestWindow && !__isGlobal(reinterpret_cast<void*>(address));
}

__device__ __forceinline__ volatile Control* control() { return at<Control>(__cuvet_binding.control); }

__device__ __forceinline__ volatile Slot* slot_of(uint32_t site, uint32_t shape) {
  return at<Slot>(__cuvet_binding.slots) + (site * kSlotsPerSite + ((shape & kUninitialized) != 0));
}

__device__ __forceinline__ volatile Bounds* page_of(uint64_t address) {
  return at<Bounds>(__cuvet_binding.directory) + (address >> kPageBits) % kPages;
}

__device__ __forceinline__ bool is_heap(const volatile Bounds* page) {
  return page->end < 0 && page->begin == kHeapGranuleBits;
}

__device__ __forceinline__ volatile Bounds* look_up(uint64_t address) {
  volatile Bounds* page = page_of(address);
  const int64_t end = page->end;
  if (end >= 0) return page;
  return at<Bounds>(-end) +
         (static_cast<uint32_t>(address) % (1 << kPageBits) >> (is_heap(page) ? kHeapGranuleBits : kGranuleBits));
}

__device__ __forceinline__ bool holds(const volatile Bounds* bounds, int64_t address, uint32_t shape) {
  return address >= bounds->begin && address <= bounds->end - (shape & kWidthMask);
}

__device__ __forceinline__ Space space_of(uint32_t shape) {
  return static_cast<Space>(shape >> kSpaceShift & kSpaceMask);
}

__device__ __forceinline__ bool is_aligned(uint64_t address, uint32_t shape) {
  return (address & (shape >> kAlignmentShift) & kWidthMask) == 0;
}

__device__ __forceinline__ bool is_acquitted(uint64_t address, uint32_t shape) {
  if ((shape & (kUninitialized | kFixedExtent)) || !is_aligned(address, shape)) return false;
  const uint32_t used = min(control()->next_allowed, kAllowedRanges);
#pragma unroll 1
  for (uint32_t i = 0; i < used; ++i) {
    if (holds(&control()->allowed[i], address, shape)) return true;
  }
  return false;
}

__device__ __forceinline__ uint64_t guilt_of(uint64_t origin, uint32_t shape) {
  return shape & kFixedExtent ? 1 : look_up(origin)->begin + 1;
}

// A loop that waits for a dropped access to succeed would never end, so a launch that keeps violating is stopped.
__device__ __forceinline__ void count_violation(volatile Slot* slot) {
  auto* count = reinterpret_cast<unsigned long long*>(const_cast<uint64_t*>(&slot->count));
  if (static_cast<uint32_t>(atomicAdd(count, 1)) % 1024 != 0) return;
  uint64_t grid, now;
  asm volatile("mov.u64 %0, %%gridid; mov.u64 %1, %%globaltimer;" : "=l"(grid), "=l"(now));
  if (slot->grid != grid || static_cast<int64_t>(now - slot->latest) > int64_t{kSecond}) {
    slot->since = now;
    __threadfence();
    slot->grid = grid;
  } else if (static_cast<int64_t>(now - slot->since) > int64_t{5 * kSecond}) {
    __trap();
  }
  slot->latest = now;
}

// Needs the lock.
__device__ __forceinline__ void ask_host(uint64_t address, uint64_t origin, uint32_t size, uint32_t site,
                                         uint32_t shape) {
  volatile Mailbox* mailbox = at<Mailbox>(control()->mailbox);
  volatile Question& question = mailbox->question;
  question.address = address;
  question.origin = origin;
  question.size = size;
  question.count = slot_of(site, shape)->count;
  question.site = __cuvet_binding.first_site + site;
  question.shape = shape;
  question.thread[0] = threadIdx.x, question.thread[1] = threadIdx.y, question.thread[2] = threadIdx.z;
  question.block[0] = blockIdx.x, question.block[1] = blockIdx.y, question.block[2] = blockIdx.z;
  const uint32_t turn = mailbox->asked + 1;
  __threadfence_system();
  mailbox->asked = turn;
  while (mailbox->answered != turn) {
  }
  __threadfence_system();
  if (mailbox->allowed_end == 0) {
    volatile Slot* slot = slot_of(site, shape);
    slot->guilty = guilt_of(origin, shape);
    slot->convictions = slot->convictions + 1;
    return;
  }
  const uint32_t next = control()->next_allowed;
  volatile Bounds& allowed = control()->allowed[next % kAllowedRanges];
  allowed.end = 0;
  allowed.begin = mailbox->allowed_begin;
  allowed.end = mailbox->allowed_end;
  control()->next_allowed = next + 1;
}

__device__ __forceinline__ bool is_convicted(uint64_t origin, uint32_t site, uint32_t shape) {
  volatile Slot* slot = slot_of(site, shape);
  return slot->guilty == guilt_of(origin, shape) || slot->convictions >= kMaxConvictions;
}

// The lock is taken and given back within one turn of the loop, so the lanes of a warp cannot starve each other.
__device__ __forceinline__ bool stands_trial(uint64_t address, uint64_t origin, uint32_t size, uint32_t site,
                                             uint32_t shape) {
  for (bool locked = false;;) {
    const bool acquitted = is_acquitted(address, shape);
    const bool decided = acquitted || is_convicted(origin, site, shape);
    if (locked) {
      if (!decided) ask_host(address, origin, size, site, shape);
      __threadfence();
      control()->lock = 0;
    }
    if (acquitted) return true;
    if (decided) break;
    locked = !locked && control()->lock == 0 && atomicCAS(const_cast<uint32_t*>(&control()->lock), 0, 1) == 0;
  }
  count_violation(slot_of(site, shape));
  return false;
}

// Shifted pointers are ordinary, so an access inside any allocation passes unless its origin is beyond doubt.
__device__ __forceinline__ bool is_plainly_valid(uint64_t address, uint64_t origin, uint32_t size, uint32_t site,
                                                 uint32_t shape) {
  if (!is_aligned(address, shape)) return false;
  if (!(shape & kChecksBounds)) return true;
  if (shape & kFixedExtent) return address - origin < size && address - origin + (shape & kWidthMask) <= size;
  if (is_in_window(address)) return true;
  const volatile Bounds* target = look_up(address);
  if (!holds(target, address, shape)) return false;
  const uint64_t source = look_up(origin)->begin;
  if (source == 0 || source == target->begin) return true;
  return !((shape & kNarrowOffset) && source == origin) && slot_of(site, shape)->guilty != source + 1;
}

// One word may equal the pattern by chance, unless it is a float; two in one sector do not.
__device__ __forceinline__ bool holds_pattern(uint64_t address, uint32_t shape) {
  constexpr uint64_t kSector = 32;
  if (is_in_window(address)) return false;
  const volatile uint32_t* own = at<uint32_t>(address & ~uint64_t{3});
  if (own[0] != kPattern) return false;
  if (shape & kFloatValue) return true;
  if (shape & kWideValue) return own[1] == kPattern;
  uint32_t matches = 0;
#pragma unroll 1
  for (uint32_t word = 0; word < kSector / 4; ++word)
    matches += at<uint32_t>(address & ~(kSector - 1))[word] == kPattern;
  return matches > 1;
}

__device__ __forceinline__ bool has_heap_leaf(uint64_t address) {
  volatile Bounds* page = page_of(address);
  while (page->end == 0) {
    if (control()->lock != 0 || atomicCAS(const_cast<uint32_t*>(&control()->lock), 0, 1) != 0) continue;
    const uint32_t taken = control()->heap_leaves_taken;
    if (page->end == 0 && taken < kHeapLeaves) {
      control()->heap_leaves_taken = taken + 1;
      page->begin = kHeapGranuleBits;
      __threadfence();
      page->end = -(control()->heap_leaves + taken * kHeapLeafBytes);
    }
    __threadfence();
    control()->lock = 0;
    if (taken == kHeapLeaves) break;
  }
  return is_heap(page);
}

// Enters [begin, end) for the granules of the block of `size` bytes at `begin`.
__device__ __forceinline__ void mark_heap_block(uint64_t begin, uint64_t end, uint64_t size) {
#pragma unroll 1
  for (uint64_t granule = begin; granule < begin + size; granule += 1 << kHeapGranuleBits) {
    if (!has_heap_leaf(granule)) continue;
    volatile Bounds* entry = look_up(granule);
    entry->begin = begin;
    entry->end = end;
  }
  __threadfence();
}

}  // namespace

extern "C" __device__ __noinline__ void* __cuvet_malloc(size_t size) {
  void* block = malloc(size);
  const auto begin = reinterpret_cast<uint64_t>(block);
  if (block != nullptr) mark_heap_block(begin, begin + size, size);
  return block;
}

extern "C" __device__ __noinline__ void __cuvet_free(void* block) {
  const auto begin = reinterpret_cast<uint64_t>(block);
  if (is_heap(page_of(begin)) && look_up(begin)->begin == begin)
    mark_heap_block(begin, begin, look_up(begin)->end - begin);
  free(block);
}

// The address comes in two parts, so that callers compute nothing that ptxas could hoist into their quick code.
// `size` is a fixed extent's or, with a generic address of unknown origin, that of shared memory.
extern "C" __device__ __noinline__ uint32_t __cuvet_decide(uint64_t base, uint64_t origin, int32_t displacement,
                                                           uint32_t size, uint32_t site, uint32_t shape) {
  uint64_t address = base + displacement;
  // An index before the start of shared memory is negative.
  if (space_of(shape) == Space::Shared && origin <= UINT32_MAX) address = static_cast<int32_t>(address);
  if ((shape & kChecksBounds) && space_of(shape) == Space::Generic && __isShared(reinterpret_cast<void*>(origin))) {
    origin -= __cvta_generic_to_shared(reinterpret_cast<void*>(origin));
    shape |= kFixedExtent | static_cast<uint32_t>(Space::Shared) << kSpaceShift;
  }
  bool passes = is_plainly_valid(address, origin, size, site, shape);
  if (!passes && !(shape & kFixedExtent) && is_heap(page_of(origin)) && look_up(origin)->begin != 0) {
    const volatile Bounds* block = look_up(origin);
    origin = block->begin;
    size = block->end - origin;
    shape |= kFixedExtent | kHeapBlock;
  }
  // Twice at most: for the address, and for the value.
  for (;; passes = false) {
    if (!passes && !stands_trial(address, origin, size, site, shape))
      return shape & kUninitialized ? kYieldZero : kDrop;
    address += shape >> kLaneShift;
    if (!(shape & kTestsValue) || !holds_pattern(address, shape)) return kGoAhead;
    shape |= kUninitialized;
  }
}
