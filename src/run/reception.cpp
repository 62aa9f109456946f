#include "src/run/reception.h"

#include <fmt/core.h>

#include <atomic>
#include <cstring>
#include <random>

#include "interposer/channel/rendezvous.h"
#include "src/run/run.h"

namespace cuvet {
namespace {

std::atomic<std::uint64_t> secret_of_unreached = 0;

// Unlike a blocked signal, a handler is not inherited by the program.
void listen_for_unreached() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int /*signal*/, siginfo_t* info, void* /*context*/) {
    if (info->si_code == SI_QUEUE) secret_of_unreached = reinterpret_cast<std::uint64_t>(info->si_value.sival_ptr);
  };
  sigaction(kUnreachedSignal, &action, nullptr);
}

}  // namespace

Reception::Reception(Policy& policy) : listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  std::random_device device;
  std::uniform_int_distribution<std::uint64_t> any;
  // Every user can see the socket's name; only the run's own processes can see the secret.
  policy.socket = socket_name(getpid(), any(device));
  policy.secret = secret_ = any(device);
  const SocketAddress address(policy.socket);
  if (bind(listener_.get(), address.get(), sizeof address.address) != 0 || listen(listener_.get(), SOMAXCONN) != 0) {
    throw RunError(kStatusFailed,
                   fmt::format("cannot open a socket for the program's events: {}", std::strerror(errno)));
  }
  listen_for_unreached();
}

bool Reception::missed_someone() const { return secret_of_unreached == secret_; }

std::vector<pollfd> Reception::descriptors() const {
  std::vector<pollfd> all = {{listener_.get(), POLLIN}};
  for (const Descriptor& caller : callers_) all.push_back({caller.get(), POLLIN});
  return all;
}

std::vector<Reception::Arrival> Reception::arrivals() {
  // A bound on open descriptors; the other callers wait in the socket's queue.
  constexpr std::size_t kMostCallers = 64;
  while (callers_.size() < kMostCallers) {
    Descriptor caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!caller) break;
    callers_.push_back(std::move(caller));
  }
  std::vector<Arrival> arrived;
  std::erase_if(callers_, [&](const Descriptor& caller) {
    DescriptorMessage message;
    const ssize_t size = recvmsg(caller.get(), &message.header, MSG_CMSG_CLOEXEC);
    if (size < 0) return errno != EAGAIN;
    int file = -1;
    if (const cmsghdr* control = CMSG_FIRSTHDR(&message.header)) std::memcpy(&file, CMSG_DATA(control), sizeof file);
    Descriptor ring(file);
    ucred peer{};
    socklen_t peer_size = sizeof peer;
    getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);
    if (size == sizeof secret_ && message.secret == secret_) arrived.push_back({peer.pid, std::move(ring)});
    return true;
  });
  return arrived;
}

}  // namespace cuvet
