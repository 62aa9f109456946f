#include "interposer/gpu/tracing.h"

#include <mutex>

#include "interposer/calls/recorder.h"
#include "interposer/gpu/callbacks.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/kernel_trace.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

enum class State : std::uint8_t { NotStarted, Tracing, Ended };
std::atomic<State> state = State::NotStarted;
constinit std::mutex changing_state;

void report_loss(const std::string& cause) {
  cuvet_recorder()->publish(
      Gap{cause + ", so calls were seen only as the driver got them: unchecked errors, copy kinds, "
                  "memset values and symbols of the runtime API were not checked, and kernels were not traced"});
}

// Two versions in one process would fight over the driver.
void* programs_cupti() {
  for (const char* name : {"libcupti.so.12", "libcupti.so.13"}) {
    if (void* library = loaded_library(name)) return library;
  }
  return nullptr;
}

// What went wrong, if anything did.
std::string subscribe() {
  cupti_library = programs_cupti();
  if (cupti_library == nullptr && !session_policy().cupti.empty())
    cupti_library = dlopen(session_policy().cupti.c_str(), RTLD_LAZY);
  dlerror();
  if (cupti_library == nullptr) return "CUPTI could not be loaded (`cuvet doctor` says where it was looked for)";
  mark_tool_code(reinterpret_cast<const void*>(CUVET_CUPTI(cuptiUnsubscribe)));
  driver_symbol("cuInit");
  if (const CUptiResult result = subscribe_to_calls(); result != CUPTI_SUCCESS) {
    const char* name = "an unknown error";
    CUVET_CUPTI(cuptiGetResultString)(result, &name);
    return std::string("CUPTI refused cuvet with ") + name;
  }
  start_kernel_trace();
  CUVET_CUPTI(cuptiGetLastError)();
  return "";
}

void yield_cupti() {
  if (session_policy().device != DeviceKind::Gpu) return;
  const InsideCuvet inside;
  const std::lock_guard lock(changing_state);
  const State before = state.exchange(State::Ended);
  if (before == State::Tracing) {
    stop_kernel_trace();
    unsubscribe_from_calls();
  }
  if (before != State::Ended) report_loss("the program uses CUPTI itself, which takes one client");
}

template <int kSlot>
struct CuptiTakeover {
  static inline std::atomic<void*> real;

  static CUptiResult call(const char* name, void* a, void* b, void* c, void* d) {
    yield_cupti();
    if (real == nullptr) {
      void* library = programs_cupti();
      real = libc_dlsym()(library != nullptr ? library : RTLD_NEXT, name);
    }
    if (real == nullptr) return CUPTI_ERROR_NOT_INITIALIZED;
    return reinterpret_cast<CUptiResult (*)(void*, void*, void*, void*)>(real.load())(a, b, c, d);
  }
};

}  // namespace

CUVET_EXPORT CUptiResult hooked_subscribe(void* a, void* b, void* c) __asm__("cuptiSubscribe");
CUptiResult hooked_subscribe(void* a, void* b, void* c) {
  return CuptiTakeover<0>::call("cuptiSubscribe", a, b, c, nullptr);
}

CUVET_EXPORT CUptiResult hooked_subscribe_v2(void* a, void* b, void* c, void* d) __asm__("cuptiSubscribe_v2");
CUptiResult hooked_subscribe_v2(void* a, void* b, void* c, void* d) {
  // cuptiSubscribe may call this one.
  if (this_thread.inside_cuvet != 0)
    return library_symbol<decltype(&hooked_subscribe_v2)>(cupti_library, "cuptiSubscribe_v2")(a, b, c, d);
  return CuptiTakeover<1>::call("cuptiSubscribe_v2", a, b, c, d);
}

CUVET_EXPORT CUptiResult hooked_register_buffers(void* a, void* b) __asm__("cuptiActivityRegisterCallbacks");
CUptiResult hooked_register_buffers(void* a, void* b) {
  return CuptiTakeover<2>::call("cuptiActivityRegisterCallbacks", a, b, nullptr, nullptr);
}

void* guard_cupti_function(const char* name, void* real) {
  const auto stand_in = [&](std::atomic<void*>& slot, auto* ours) {
    if (real != reinterpret_cast<void*>(ours)) slot = real;
    return reinterpret_cast<void*>(ours);
  };
  const std::string_view wanted = name;
  if (wanted == "cuptiSubscribe") return stand_in(CuptiTakeover<0>::real, hooked_subscribe);
  if (wanted == "cuptiSubscribe_v2") return stand_in(CuptiTakeover<1>::real, hooked_subscribe_v2);
  if (wanted == "cuptiActivityRegisterCallbacks") return stand_in(CuptiTakeover<2>::real, hooked_register_buffers);
  return real;
}

void start_tracing() {
  const InsideCuvet inside;
  cuvet_recorder();
  const std::lock_guard lock(changing_state);
  if (!session_connected() || state != State::NotStarted) return;
  const std::string failure = subscribe();
  state = failure.empty() ? State::Tracing : State::Ended;
  if (!failure.empty()) report_loss(failure);
}

// The driver calls this from cuInit, which CUDA_INJECTION64_PATH asks it to.
CUVET_EXPORT int InitializeInjection() {
  if (session_policy().device == DeviceKind::Gpu) start_tracing();
  return 1;
}

bool is_tracing() { return state.load(std::memory_order_relaxed) == State::Tracing; }

}  // namespace cuvet::gpu
