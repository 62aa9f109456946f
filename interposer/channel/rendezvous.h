#pragma once

// How a process finds the cuvet process: the policy comes in the environment, and names an abstract socket over which
// the event ring is handed back. Neither needs a file, a working directory or a descriptor that stays open.

#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "interposer/channel/wire.h"

namespace cuvet {

constexpr const char* kPolicyVariable = "CUVET_POLICY";
constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
// How the names of the preloaded libraries start.
constexpr std::string_view kOwnLibraries = "libcuvet_";
// AddressSanitizer otherwise insists on being the first library, and GCC 12's crashes at exit on libunwind's TLS.
constexpr const char* kSanitizerOptions = "intercept_tls_get_addr=0:verify_asan_link_order=0";

// Two letters for each byte.
inline std::string policy_to_text(const Policy& policy) {
  std::string text;
  for (const std::uint8_t byte : wire::encode(policy)) text += {char('a' + byte / 16), char('a' + byte % 16)};
  return text;
}

inline std::optional<Policy> policy_from_text(std::string_view text) {
  Bytes bytes;
  for (std::size_t i = 0; i + 1 < text.size(); i += 2) bytes.push_back((text[i] - 'a') * 16 + (text[i + 1] - 'a'));
  Policy policy;
  return wire::decode(bytes, policy) ? std::optional(policy) : std::nullopt;
}

// A process that cannot reach the socket, as from another network namespace or with no descriptor left, sends this with
// the secret. Should the cuvet process be gone and its id taken, the signal does no harm: by default it is ignored.
constexpr int kUnreachedSignal = SIGURG;

// The name starts with the id of the cuvet process.
inline std::string socket_name(pid_t cuvet, std::uint64_t unique) {
  return std::to_string(cuvet) + "-cuvet-" + std::to_string(unique);
}

inline void signal_unreached(const Policy& policy) {
  const auto cuvet = static_cast<pid_t>(std::strtol(policy.socket.c_str(), nullptr, 10));
  sigqueue(cuvet, kUnreachedSignal, {.sival_ptr = reinterpret_cast<void*>(policy.secret)});
}

struct SocketAddress {
  explicit SocketAddress(const std::string& name) { name.copy(address.sun_path + 1, sizeof address.sun_path - 1); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
  sockaddr_un address{.sun_family = AF_UNIX};
};

// The policy's secret, and room for one descriptor.
struct DescriptorMessage {
  DescriptorMessage() = default;
  DescriptorMessage(const DescriptorMessage&) = delete;

  std::uint64_t secret = 0;
  iovec data{&secret, sizeof secret};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace cuvet
