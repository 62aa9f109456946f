#include "src/run/reception.h"

#include <fmt/core.h>

#include <cstring>
#include <random>

#include "interposer/channel/rendezvous.h"
#include "src/run/run.h"

namespace cuvet {

Reception::Reception(Policy& policy) : listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  std::random_device device;
  std::uniform_int_distribution<std::uint64_t> any;
  // Every user can see the socket's name; only the run's own processes can see the secret.
  policy.socket = fmt::format("cuvet-{:x}", any(device));
  policy.secret = secret_ = any(device);
  const SocketAddress address(policy.socket);
  if (bind(listener_.get(), address.get(), sizeof address.address) != 0 || listen(listener_.get(), SOMAXCONN) != 0) {
    throw RunError(125, fmt::format("cannot open a socket for the program's events: {}", std::strerror(errno)));
  }
}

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
