#include "interposer/memory/host_memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <string_view>

namespace cuvet {
namespace {

struct KeepErrno {
  int saved = errno;
  ~KeepErrno() { errno = saved; }
};

}  // namespace

std::string read_whole_file(const char* path) {
  const KeepErrno keep;
  std::string text;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(file, chunk.data(), chunk.size())) > 0;) text.append(chunk.data(), count);
  close(file);
  return text;
}

std::size_t read_safely(Address from, void* to, std::size_t size) {
  const KeepErrno keep;
  const iovec local{to, size}, remote{reinterpret_cast<void*>(from), size};
  return std::max<ssize_t>(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), 0);
}

std::optional<Mapping> mapping_at(Address address) {
  const std::string text = read_whole_file("/proc/self/maps");
  const char* const end = text.data() + text.size();
  for (std::size_t line = 0, next = 0; (next = text.find('\n', line)) != std::string::npos; line = next + 1) {
    Range range;
    const char* dash = std::from_chars(text.data() + line, end, range.start, 16).ptr;
    const char* space = std::from_chars(dash + 1, end, range.end, 16).ptr;
    if (range.contains(address)) return Mapping{range, space[1] == 'r', space[4] == 's'};
  }
  return std::nullopt;
}

Range stack_of_this_thread() {
  static thread_local Range stack;
  if (stack.end == 0) {
    const KeepErrno keep;
    stack = {1, 1};  // pthread_getattr_np allocates, and so may lead back here
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      void* low = nullptr;
      std::size_t size = 0;
      pthread_attr_getstack(&attributes, &low, &size);
      pthread_attr_destroy(&attributes);
      // With no stack limit, the main thread's stack is said to reach down to the heap.
      constexpr std::size_t kLargestStack = std::size_t{16} << 30;
      const Address high = reinterpret_cast<Address>(low) + size;
      stack = {high - std::min(size, kLargestStack), high};
    }
  }
  return stack;
}

}  // namespace cuvet
