#include "interposer/gpu/library_operands.h"

#include "interposer/gpu/checked_code.h"
#include "interposer/gpu/driver.h"
#include "interposer/memory/rounding.h"

asm(".pushsection .rodata\n"
    ".hidden cuvet_clear_pattern_ptx\n"
    "cuvet_clear_pattern_ptx: .incbin \"" CUVET_CLEAR_PATTERN
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" const char cuvet_clear_pattern_ptx[];

namespace cuvet::gpu {
namespace {

// Null if the driver cannot compile or load it.
CUfunction clearing_kernel(CheckedContext& context) try {
  static auto* const part = new LoadedPart({.texts = {cuvet_clear_pattern_ptx}, .function_registers = 32}, {});
  return part->function(context, "cuvet_clear_pattern");
} catch (const Uncheckable&) {
  return nullptr;
}

}  // namespace

void clear_operands(CheckedContext& context, const DriverCall& launch, std::span<const Word> arguments) {
  constexpr unsigned kThreads = 256;
  std::uint32_t pairs_per_block = 16 * kThreads;
  // Even with nothing to clear. Loading waits for the device, which it does anyway at a library's first launch.
  static thread_local std::pair<std::uint64_t, CUfunction> loaded{UINT64_MAX, nullptr};
  if (loaded.first != context.id()) loaded = {context.id(), clearing_kernel(context)};
  if (loaded.second == nullptr) return;
  for (const Word& word : arguments) {
    if (word.value.kind != MemoryKind::Device) continue;
    const checks::Span span = context.checks().take_for_clearing(word.value.base);
    Address start = round_down(span.begin, sizeof(std::uint64_t));
    std::uint64_t words = (span.end - start) / sizeof(std::uint32_t);
    if (words == 0) continue;
    std::array<void*, 3> values = {&start, &words, &pairs_per_block};
    const std::uint64_t words_per_block = 2 * std::uint64_t{pairs_per_block};
    // The graph is not to hold it.
    CUstream stream = launch.record->captured ? context.stream() : launch.stream;
    const BesideCaptures beside;
    CUVET_DRIVER(cuLaunchKernel)
    (loaded.second, round_up(words, words_per_block) / words_per_block, 1, 1, kThreads, 1, 1, 0, stream, values.data(),
     nullptr);
    if (launch.record->captured) context.finish();
  }
}

}  // namespace cuvet::gpu
