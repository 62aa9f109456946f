#include "interposer/gpu/library_operands.h"

#include "interposer/gpu/checked_code.h"
#include "interposer/gpu/driver.h"
#include "interposer/host/thread_state.h"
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

struct Loaded {
  std::mutex mutex;
  std::map<CUdevice, LoadedPart> parts;
  std::map<std::uint64_t, CUfunction> by_context;
};

// Null if it cannot be compiled or loaded.
CUfunction clearing_kernel(CheckedContext& context) {
  auto& loaded = immortal<Loaded>();
  const std::lock_guard lock(loaded.mutex);
  const auto [entry, is_new] = loaded.by_context.try_emplace(context.id(), nullptr);
  if (!is_new || !context.is_idle_within(kLongestWaitToLoad).value_or(true)) return entry->second;
  try {
    const checks::Part source{.texts = {cuvet_clear_pattern_ptx}, .function_registers = 32};
    LoadedPart& part = loaded.parts.try_emplace(current_device(), source, "").first->second;
    return entry->second = part.function(context, kClearingKernel);
  } catch (const Uncheckable&) {
    return nullptr;
  }
}

}  // namespace

void clear_operands(CheckedContext& context, const DriverCall& launch, std::span<const Word> arguments) {
  constexpr unsigned kThreads = 1024;
  std::uint32_t pairs_per_block = 32 * kThreads;
  if (!cuvet_recorder()->policy().check_initialization) return;
  // Even with nothing to clear: loading waits for the device, as a library's first launch mostly does anyway.
  CUfunction kernel = clearing_kernel(context);
  if (kernel == nullptr) return;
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
    (kernel, round_up(words, words_per_block) / words_per_block, 1, 1, kThreads, 1, 1, 0, stream, values.data(),
     nullptr);
    if (launch.record->captured) context.finish();
  }
}

}  // namespace cuvet::gpu
