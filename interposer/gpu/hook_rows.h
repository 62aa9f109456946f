#pragma once

// How a row of a hook table is written. A row exports a function with the driver's own symbol, for programs that link
// to the driver; those that ask dlsym or cuGetProcAddress are given the same function.

#include <span>
#include <utility>

#include "interposer/gpu/driver_call.h"
#include "interposer/host/next_function.h"

namespace cuvet::gpu {

std::span<DriverHook* const> all_hooks();

// Calls a row's function with as many of the call's arguments as it takes, after the call itself if it asks for that.
template <typename Result, typename... Parameters>
Result apply_row(Result (*function)(Parameters...), DriverCall& call) {
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(call.argument<Parameters>(kIndex)...);
  }
  (std::index_sequence_for<Parameters...>());
}

template <typename Result, typename... Parameters>
Result apply_row(Result (*function)(DriverCall&, Parameters...), DriverCall& call) {
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(call, call.argument<Parameters>(kIndex)...);
  }
  (std::index_sequence_for<Parameters...>());
}

// A function that returns a CallRecord describes the call; one that returns nothing runs after its success.
template <auto kFunction>
constexpr DriverHook make_hook(const char* symbol, int version) {
  const auto run = [](DriverCall& call) { return apply_row(kFunction, call); };
  CallRecord (*describe)(DriverCall&) = nullptr;
  void (*after_success)(DriverCall&) = nullptr;
  if constexpr (std::is_void_v<std::invoke_result_t<decltype(run), DriverCall&>>) {
    after_success = run;
  } else {
    describe = run;
  }
  return {symbol, version, is_per_thread(symbol), describe, after_success, without_suffixes(symbol)};
}

// For a row that only needs its call to pass through the kernel checks.
inline void pass_through() {}

// The record's stream is settled once it is known whether the function is a per-thread one.
template <typename Asked>
CallRecord blocking(Asked&& operation) {
  return {std::forward<Asked>(operation), 0};
}
template <typename Asked>
CallRecord queued(Asked&& operation, CUstream stream) {
  return {std::forward<Asked>(operation), reinterpret_cast<StreamId>(stream), true};
}

Operation copy_of(const CUDA_MEMCPY3D& parameters);

}  // namespace cuvet::gpu

// `symbol` is a string, and `id` a name for it. The macros below only paste and quote a symbol, or cuda.h would rename
// it.
#define CUVET_DEFINE_HOOK(id, symbol, version, function)                                                        \
  static constinit DriverHook id = make_hook<function>(symbol, version);                                        \
  [[gnu::used, gnu::retain, gnu::section("cuvet_hooks")]] static DriverHook* const id##_row = &(id);            \
  CUVET_EXPORT RawFunction id##_entry __asm__(symbol);                                                          \
  CUresult id##_entry(RawArgument a, RawArgument b, RawArgument c, RawArgument d, RawArgument e, RawArgument f, \
                      RawArgument g, RawArgument h, RawArgument i, RawArgument j, RawArgument k, RawArgument l, \
                      RawArgument m, RawArgument n) {                                                           \
    return dispatch(id, {a, b, c, d, e, f, g, h, i, j, k, l, m, n}, __builtin_return_address(0));               \
  }

// A function as it was in CUDA 12.0.
#define CUVET_HOOK(symbol, function) CUVET_DEFINE_HOOK(hook_##symbol, #symbol, 12000, function)
// A later form, or an earlier one that the runtime still asks for.
#define CUVET_HOOK_SINCE(symbol, version, function) CUVET_DEFINE_HOOK(hook_##symbol, #symbol, version, function)
// One that has a twin for per-thread default streams; `suffix` is _ptds or _ptsz.
#define CUVET_HOOK_TWINS(symbol, suffix, function)           \
  CUVET_DEFINE_HOOK(hook_##symbol, #symbol, 12000, function) \
  CUVET_DEFINE_HOOK(hook_##symbol##suffix, #symbol #suffix, 12000, function)
