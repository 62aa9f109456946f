// Reading or writing a file straight from device memory raises no signal: the system call only fails with EFAULT.

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "interposer/calls/fault_recorder.h"
#include "interposer/host/next_function.h"
#include "interposer/memory/host_memory.h"

namespace cuvet {
namespace {

constinit NextFunction<ssize_t(int, void*, std::size_t)> next_read("read");
constinit NextFunction<ssize_t(int, const void*, std::size_t)> next_write("write");
constinit NextFunction<ssize_t(int, const iovec*, int)> next_writev("writev");
constinit NextFunction<std::size_t(void*, std::size_t, std::size_t, FILE*)> next_fread("fread");
constinit NextFunction<std::size_t(const void*, std::size_t, std::size_t, FILE*)> next_fwrite("fwrite");

// Now, because a first use may come in a signal handler.
[[gnu::constructor]] void find_functions() {
  next_read.find();
  next_write.find();
  next_writev.find();
  next_fread.find();
  next_fwrite.find();
}

}  // namespace

// Under their own names, as the C library's headers may define the real ones inline.
CUVET_EXPORT ssize_t hooked_read(int file, void* buffer, std::size_t size) __asm__("read");
CUVET_EXPORT ssize_t hooked_write(int file, const void* buffer, std::size_t size) __asm__("write");
CUVET_EXPORT ssize_t hooked_writev(int file, const iovec* parts, int count) __asm__("writev");
CUVET_EXPORT std::size_t hooked_fread(void* buffer, std::size_t size, std::size_t count, FILE* file) __asm__("fread");
CUVET_EXPORT std::size_t hooked_fwrite(const void* buffer, std::size_t size, std::size_t count,
                                       FILE* file) __asm__("fwrite");

ssize_t hooked_read(int file, void* buffer, std::size_t size) {
  const ssize_t done = next_read(file, buffer, size);
  if (done < 0 && errno == EFAULT) record_refused_buffer("read", buffer, Access::Write, __builtin_return_address(0));
  return done;
}

ssize_t hooked_write(int file, const void* buffer, std::size_t size) {
  const ssize_t done = next_write(file, buffer, size);
  if (done < 0 && errno == EFAULT) record_refused_buffer("write", buffer, Access::Read, __builtin_return_address(0));
  return done;
}

// A file stream gives its own buffer and the program's to one call.
ssize_t hooked_writev(int file, const iovec* parts, int count) {
  const ssize_t done = next_writev(file, parts, count);
  for (int i = 0; done < 0 && errno == EFAULT && i < count; ++i) {
    iovec part{};
    read_safely(reinterpret_cast<Address>(parts + i), &part, sizeof part);
    record_refused_buffer("write", part.iov_base, Access::Read, __builtin_return_address(0));
  }
  return done;
}

std::size_t hooked_fread(void* buffer, std::size_t size, std::size_t count, FILE* file) {
  const std::size_t done = next_fread(buffer, size, count, file);
  if (done < count && errno == EFAULT)
    record_refused_buffer("fread", buffer, Access::Write, __builtin_return_address(0));
  return done;
}

std::size_t hooked_fwrite(const void* buffer, std::size_t size, std::size_t count, FILE* file) {
  const std::size_t done = next_fwrite(buffer, size, count, file);
  if (done < count && errno == EFAULT)
    record_refused_buffer("fwrite", buffer, Access::Read, __builtin_return_address(0));
  return done;
}

}  // namespace cuvet
