#include "interposer/host/unwinder.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <cstring>

#include "interposer/host/next_function.h"
#include "interposer/host/session.h"
#include "interposer/memory/host_memory.h"

namespace cuvet {
namespace {

struct Unwinder {
  decltype(&unw_backtrace) backtrace;
  decltype(&unw_tdep_getcontext) get_context;
  decltype(&unw_init_local2) init;
  decltype(&unw_step) step;
  decltype(&unw_get_reg) get_register;
};
std::atomic<const Unwinder*> unwinder;

// libunwind's own version tests an address by writing from it to a pipe. Once a program has closed every descriptor,
// that pipe's numbers are the program's files.
int access_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write, void* /*cursor*/) {
  constexpr Address kPageSize = 4096;
  static thread_local std::array<Address, 16> readable_pages;
  // Where libunwind has to guess a frame, the address is any number: the word may be misaligned and span two pages.
  void* word = reinterpret_cast<void*>(address);
  if (write != 0) {
    std::memcpy(word, value, sizeof *value);
    return 0;
  }
  const Address page = address / kPageSize;
  Address& known = readable_pages[page % readable_pages.size()];
  if (page != 0 && page == known && address % kPageSize <= kPageSize - sizeof *value) {
    std::memcpy(value, word, sizeof *value);
  } else if (read_safely(address, value, sizeof *value) == sizeof *value) {
    known = page;
  } else {
    return -UNW_EUNSPEC;
  }
  return 0;
}

const Unwinder* open_unwinder() {
  constexpr const char* kName = "libunwind.so.8";
  void* library = dlopen((session_policy().library_dir + "/" + kName).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(kName, RTLD_NOW | RTLD_LOCAL);
  dlerror();  // the program must not find our failure there
  if (library == nullptr) return nullptr;
  const auto accessors = library_symbol<decltype(&unw_get_accessors)>(library, "_Ux86_64_get_accessors");
  accessors(*library_symbol<unw_addr_space_t*>(library, CUVET_SYMBOL(unw_local_addr_space)))->access_mem =
      access_memory;
  return new Unwinder{library_symbol<decltype(Unwinder::backtrace)>(library, "unw_backtrace"),
                      library_symbol<decltype(Unwinder::get_context)>(library, CUVET_SYMBOL(unw_tdep_getcontext)),
                      library_symbol<decltype(Unwinder::init)>(library, CUVET_SYMBOL(unw_init_local2)),
                      library_symbol<decltype(Unwinder::step)>(library, CUVET_SYMBOL(unw_step)),
                      library_symbol<decltype(Unwinder::get_register)>(library, CUVET_SYMBOL(unw_get_reg))};
}

// With `first_pc` 0, from the context's own frame, all of whose registers are known.
std::vector<FrameState> walk(const Unwinder& unwind, unw_context_t& context, Address first_pc, std::size_t limit) {
  constexpr std::array kPreserved = {UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_RSP, UNW_X86_64_R12,
                                     UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15};
  constexpr int kMostFramesToSkip = 48;
  std::vector<FrameState> frames;
  unw_cursor_t cursor;
  if (unwind.init(&cursor, &context, first_pc == 0 ? UNW_INIT_SIGNAL_FRAME : 0) != 0) return frames;
  const auto value_of = [&](int number) {
    unw_word_t value = 0;
    unwind.get_register(&cursor, number, &value);
    return value;
  };
  for (int skipped = 0; first_pc != 0 && value_of(UNW_REG_IP) != first_pc; ++skipped) {
    if (skipped == kMostFramesToSkip || unwind.step(&cursor) <= 0) return frames;
  }
  for (bool more = true; more && frames.size() < limit;) {
    FrameState frame{.pc = value_of(UNW_REG_IP)};
    if (first_pc == 0 && frames.empty()) {
      for (int number = 0; number <= UNW_X86_64_R15; ++number) frame.registers[number] = value_of(number);
    } else {
      for (const int number : kPreserved) frame.registers[number] = value_of(number);
    }
    more = unwind.step(&cursor) > 0;
    frame.cfa = value_of(UNW_REG_SP);
    frames.push_back(frame);
  }
  return frames;
}

}  // namespace

bool load_unwinder() {
  if (unwinder == nullptr) unwinder = open_unwinder();
  return unwinder != nullptr;
}

std::span<Address> return_addresses(std::span<Address> frames) {
  const Unwinder* unwind = unwinder.load(std::memory_order_acquire);
  if (unwind == nullptr) return {};
  return frames.first(unwind->backtrace(reinterpret_cast<void**>(frames.data()), static_cast<int>(frames.size())));
}

std::vector<FrameState> frames_from(Address first_pc, std::size_t limit) {
  const Unwinder* unwind = unwinder;
  if (unwind == nullptr) return {};
  unw_context_t context;
  unwind->get_context(&context);
  return walk(*unwind, context, first_pc, limit);
}

std::vector<FrameState> frames_of_signal(const ucontext_t& context, std::size_t limit) {
  const Unwinder* unwind = unwinder;
  if (unwind == nullptr) return {};
  unw_context_t copy = context;
  return walk(*unwind, copy, 0, limit);
}

}  // namespace cuvet
