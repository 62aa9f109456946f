#include "interposer/host/heap_hooks.h"

#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "interposer/calls/resolver.h"
#include "interposer/host/next_function.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/stacks.h"
#include "interposer/host/thread_state.h"

namespace cuvet {

HostHeap host_heap;
static_assert(std::is_trivial_v<HostHeap>, "malloc is called before any constructor");

namespace {

struct Allocator {
  decltype(&::malloc) malloc;
  decltype(&::calloc) calloc;
  decltype(&::realloc) realloc;
  decltype(&::aligned_alloc) aligned_alloc;
  decltype(&::memalign) memalign;
  decltype(&::posix_memalign) posix_memalign;
  decltype(&::free) free;
};
Allocator hidden_allocator;
std::atomic<bool> allocator_found;

// All at once, at the process's first allocation. Later, dlsym could free the message that dlerror is formatting.
[[gnu::noinline]] void find_allocator() {
  const auto find = []<typename Function>(Function& function, const char* name) {
    function = library_symbol<Function>(RTLD_NEXT, name);
  };
  find(hidden_allocator.malloc, "malloc");
  find(hidden_allocator.calloc, "calloc");
  find(hidden_allocator.realloc, "realloc");
  find(hidden_allocator.aligned_alloc, "aligned_alloc");
  find(hidden_allocator.memalign, "memalign");
  find(hidden_allocator.posix_memalign, "posix_memalign");
  find(hidden_allocator.free, "free");
  allocator_found = true;
}

const Allocator& next() {
  if (!allocator_found.load(std::memory_order_acquire)) [[unlikely]] {
    find_allocator();
  }
  return hidden_allocator;
}

// Unwinding costs ten times what malloc does, so each size and caller has a ration of it.
constexpr unsigned kRationBits = 12;
constexpr std::uint8_t kUnwindsPerRation = 16;
std::array<std::atomic<std::uint8_t>, 1 << kRationBits> rations;

[[gnu::noinline]] StackId trace_allocation(std::atomic<std::uint8_t>& ration, const void* caller) {
  const auto return_address = reinterpret_cast<Address>(caller);
  if (this_thread.inside_cuvet != 0 || this_thread.call != nullptr || is_tool_code(return_address)) return 0;
  const InsideCuvet inside;
  const int saved_errno = errno;
  ration.store(std::max<int>(ration.load(std::memory_order_relaxed), 1) - 1, std::memory_order_relaxed);
  const StackId stack = capture_stack(return_address).id;
  errno = saved_errno;
  return stack;
}

[[gnu::always_inline]] inline void* track(void* block, std::size_t size, const void* caller) {
  if (block == nullptr) return nullptr;
  const std::uint64_t key = (reinterpret_cast<Address>(caller) ^ size << 20) * 0x9e3779b97f4a7c15;
  std::atomic<std::uint8_t>& ration = rations[key >> (64 - kRationBits)];
  const StackId stack = ration.load(std::memory_order_relaxed) != 0 ? trace_allocation(ration, caller) : 0;
  host_heap.add(reinterpret_cast<Address>(block), size, stack);
  return block;
}

// A block that the table does not know may be CUDA's, and a large one may still be registered with CUDA.
[[gnu::noinline]] void untrack_slowly(Address address, const void* caller) {
  const bool known = host_heap.remove_large(address);
  if (address == 0 || this_thread.inside_cuvet != 0 || !session_connected()) return;
  if (known && !cuda_allocations().ever_held_registered()) return;
  const InsideCuvet inside;
  const std::optional<Pointer> pointer = cuda_allocations().find(address);
  if (!pointer || pointer->freed || pointer->offset() == pointer->size) return;
  const bool registered = cuda_allocations().family_of(pointer->base) == Family::Registered;
  // A heap may lie inside registered memory.
  if (registered ? pointer->offset() != 0 : known) return;
  const StackId stack = capture_stack(reinterpret_cast<Address>(caller)).id;
  publish_event(HostFreedCudaMemory{announced(*pointer), announced(stack)});
}

[[gnu::always_inline]] inline void untrack(void* block, const void* caller) {
  const auto address = reinterpret_cast<Address>(block);
  if (!host_heap.remove_small(address)) untrack_slowly(address, caller);
}

void set_rations(std::uint8_t unwinds) {
  for (std::atomic<std::uint8_t>& ration : rations) ration.store(unwinds, std::memory_order_relaxed);
}

}  // namespace

void start_tracing_allocations() { set_rations(kUnwindsPerRation); }
void stop_tracing_allocations() { set_rations(0); }

// A block is recorded after the real call that makes it and before the one that frees it, so no other thread can be
// given its address in between.

CUVET_EXPORT void* malloc(std::size_t size) noexcept {
  return track(next().malloc(size), size, __builtin_return_address(0));
}

CUVET_EXPORT void* calloc(std::size_t count, std::size_t size) noexcept {
  return track(next().calloc(count, size), count * size, __builtin_return_address(0));
}

CUVET_EXPORT void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return track(next().aligned_alloc(alignment, size), size, __builtin_return_address(0));
}

CUVET_EXPORT void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return track(next().memalign(alignment, size), size, __builtin_return_address(0));
}

CUVET_EXPORT int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  const int error = next().posix_memalign(block, alignment, size);
  if (error == 0) track(*block, size, __builtin_return_address(0));
  return error;
}

// If it fails, the old block stays valid and unknown.
CUVET_EXPORT void* realloc(void* block, std::size_t size) noexcept {
  untrack(block, __builtin_return_address(0));
  return track(next().realloc(block, size), size, __builtin_return_address(0));
}

CUVET_EXPORT void free(void* block) noexcept {
  if (block == nullptr) return;
  untrack(block, __builtin_return_address(0));
  next().free(block);
}

}  // namespace cuvet
