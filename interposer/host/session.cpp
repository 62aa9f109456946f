#include "interposer/host/session.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "interposer/channel/rendezvous.h"
#include "interposer/host/faults.h"
#include "interposer/host/heap_hooks.h"
#include "interposer/host/objects.h"
#include "interposer/host/thread_state.h"
#include "interposer/host/unwinder.h"

namespace cuvet {
namespace {

std::vector<std::string> command_line() {
  const std::string text = read_whole_file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size() + 1) words.emplace_back(&text[start]);
  return words;
}

int dial() {
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  const SocketAddress address(session_policy().socket);
  if (TEMP_FAILURE_RETRY(connect(connection, address.get(), sizeof address.address)) == 0) return connection;
  close(connection);
  return -1;
}

bool cuvet_lives() {
  const int connection = dial();
  if (connection < 0) return errno != ECONNREFUSED;
  close(connection);
  return true;
}

// Sent without a ring, it tells the cuvet process that this one goes unchecked.
bool hand_over(int ring_file) {
  const int connection = dial();
  if (connection < 0) return false;
  DescriptorMessage message;
  message.secret = session_policy().secret;
  if (ring_file >= 0) {
    cmsghdr* control = CMSG_FIRSTHDR(&message.header);
    *control = {.cmsg_len = CMSG_LEN(sizeof ring_file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(control), &ring_file, sizeof ring_file);
  } else {
    message.header.msg_controllen = 0;
  }
  const bool sent = TEMP_FAILURE_RETRY(sendmsg(connection, &message.header, MSG_NOSIGNAL)) > 0;
  close(connection);
  return sent;
}

void open_ring() {
  const int file = RingMemory::create_file();
  auto* ring = new RingWriter(file, cuvet_lives);
  const bool handed_over = hand_over(ring->usable() ? file : -1);
  close(file);
  if (!handed_over) {
    std::fprintf(stderr, "cuvet: process %d cannot reach cuvet, and runs unchecked\n", getpid());
    signal_unreached(session_policy());
  } else if (ring->usable()) {
    ring->publish(ProcessStarted{getpid(), session_policy().device, command_line()});
    event_ring = ring;
  }
}

// Any lock, ours or the unwinder's, may belong to a thread that the child does not have.
void after_fork_in_child() {
  event_ring = nullptr;
  this_thread.id = 0;
  stop_tracing_allocations();
}

[[gnu::constructor]] void at_load() {
  const InsideCuvet inside;
  // Read now, as the program may clear its environment.
  if (session_policy().socket.empty()) return;
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  if (starts_with_device_code() && load_unwinder()) start_tracing_allocations();
}

[[gnu::destructor]] void at_exit() { publish_event(ReachedExit{}); }

}  // namespace

const Policy& session_policy() {
  static const Policy* const policy = [] {
    const char* text = std::getenv(kPolicyVariable);
    return new Policy(policy_from_text(text != nullptr ? text : "").value_or(Policy{}));
  }();
  return *policy;
}

void report_unchecked_process() {
  if (!session_policy().socket.empty()) hand_over(-1);
}

void report_failure_without_ring(std::string_view api) {
  static std::atomic<pid_t> reported_for;
  const bool asks_for_work =
      api.starts_with("cudaMalloc") || api.starts_with("cudaMem") || api.starts_with("cudaLaunch");
  if (asks_for_work && api != "cudaMemGetInfo" && reported_for.exchange(getpid()) != getpid())
    report_unchecked_process();
}

void connect_session() {
  [[maybe_unused]] static const bool done = [] {
    const InsideCuvet inside;
    if (session_policy().socket.empty()) return true;
    const int saved_errno = errno;
    open_ring();
    if (!load_unwinder())
      publish_event(Gap{"libunwind.so.8 was not found, so calls have no stacks; install libunwind"});
    watch_for_faults();
    errno = saved_errno;
    return true;
  }();
}

}  // namespace cuvet
