#include "interposer/host/faults.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <csignal>

#include "interposer/calls/fault_recorder.h"
#include "interposer/host/next_function.h"
#include "interposer/host/session.h"
#include "interposer/host/thread_state.h"

namespace cuvet {
namespace {

using Action = struct sigaction;
constinit NextFunction<int(int, const Action*, Action*)> next_sigaction("sigaction");
constinit NextFunction<sighandler_t(int, sighandler_t)> next_signal("signal");
constinit NextFunction<sighandler_t(int, sighandler_t)> next_sysv_signal("__sysv_signal");

std::atomic<bool> watching;
std::array<Action, 2> program_actions;

bool is_watched(int number) { return (number == SIGSEGV || number == SIGBUS) && watching; }
Action& program_action(int number) { return program_actions[number == SIGBUS ? 1 : 0]; }
bool has_handler(const Action& action) { return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN; }

struct Recording {
  Fault fault;
  bool retry = false;
};
thread_local Recording* recording;

// The program's signal stack may be too small for an unwinder, so this borrows another.
bool record_on_own_stack(const Fault& fault) {
  constexpr std::size_t kStackSize = 256 << 10;
  struct Borrowed {
    ucontext_t handler, recorder;
    std::array<char, kStackSize> stack;
  };
  void* memory = mmap(nullptr, sizeof(Borrowed), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  auto& borrowed = *static_cast<Borrowed*>(memory);
  Recording work{fault};
  recording = &work;
  getcontext(&borrowed.recorder);
  borrowed.recorder.uc_stack = {.ss_sp = borrowed.stack.data(), .ss_size = kStackSize};
  borrowed.recorder.uc_link = &borrowed.handler;
  // Another signal that asks for the signal stack would start again at its top, over this handler.
  sigfillset(&borrowed.recorder.uc_sigmask);
  makecontext(
      &borrowed.recorder, [] { recording->retry = record_fault(recording->fault); }, 0);
  swapcontext(&borrowed.handler, &borrowed.recorder);
  recording = nullptr;
  munmap(memory, sizeof(Borrowed));
  return work.retry;
}

// True if the access can simply be tried again.
bool record(const Fault& fault) {
  if (this_thread.handling_fault || !session_connected()) return false;
  const InsideCuvet inside;
  const int saved_errno = errno;
  this_thread.handling_fault = true;
  const bool retry = is_worth_recording(fault) && record_on_own_stack(fault);
  this_thread.handling_fault = false;
  errno = saved_errno;
  return retry;
}

void on_fault(int number, siginfo_t* info, void* context) {
  const Action action = program_action(number);
  const bool sent_by_a_process = info->si_code <= 0;
  if (!sent_by_a_process && record({info, static_cast<ucontext_t*>(context), has_handler(action)})) return;

  if (has_handler(action)) {
    if ((action.sa_flags & SA_RESETHAND) != 0) program_action(number) = {};
    (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, context) : action.sa_handler(number);
  } else if (!sent_by_a_process || action.sa_handler == SIG_DFL) {
    // On return the instruction faults again, and this time ends the process as it would have without us.
    const Action fatal{};
    next_sigaction(number, &fatal, nullptr);
    if (sent_by_a_process) raise(number);
  }
}

// Ours runs with the mask and on the stack that the program chose for its own.
void stand_in_for(int number, const Action& action) {
  program_action(number) = action;
  Action ours = action;
  ours.sa_sigaction = on_fault;
  ours.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
  next_sigaction(number, &ours, nullptr);
}

sighandler_t replace_handler(int number, sighandler_t handler, unsigned flags) {
  const sighandler_t before = program_action(number).sa_handler;
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  stand_in_for(number, action);
  return before;
}

}  // namespace

void watch_for_faults() {
  for (const int number : {SIGSEGV, SIGBUS}) {
    Action action{};
    next_sigaction(number, nullptr, &action);
    stand_in_for(number, action);
  }
  watching = true;
}

CUVET_EXPORT int hooked_sigaction(int number, const Action* action, Action* before) __asm__("sigaction");
int hooked_sigaction(int number, const Action* action, Action* before) {
  if (!is_watched(number)) return next_sigaction(number, action, before);
  const Action old = program_action(number);
  if (action != nullptr) stand_in_for(number, *action);
  if (before != nullptr) *before = old;
  return 0;
}

CUVET_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return is_watched(number) ? replace_handler(number, handler, SA_RESTART) : next_signal(number, handler);
}

// What signal() compiles to in strict ISO C.
CUVET_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return is_watched(number) ? replace_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                            : next_sysv_signal(number, handler);
}

}  // namespace cuvet
