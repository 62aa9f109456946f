// operator new for this library alone; the version script keeps it from the program.

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "interposer/host/thread_state.h"

namespace {

// A fault may have struck inside malloc, with its lock held, so the handler allocates from here while this lasts.
alignas(16) std::array<char, 16 << 20> fault_reserve;
std::atomic<std::size_t> fault_reserve_used;

}  // namespace

void* operator new(std::size_t size) {
  if (cuvet::this_thread.handling_fault) {
    const std::size_t offset = fault_reserve_used.fetch_add((size + 16) & ~std::size_t{15});
    if (offset + size < fault_reserve.size()) return &fault_reserve[offset];
  }
  const cuvet::InsideCuvet inside;
  void* block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept {
  if (block >= fault_reserve.begin() && block < fault_reserve.end()) return;
  const cuvet::InsideCuvet inside;
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
