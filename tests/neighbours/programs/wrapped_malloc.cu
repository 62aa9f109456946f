// A preload of the user's own. It wraps malloc as profilers do, and tells whether it saw the buffer of squares.cu.
#include <dlfcn.h>
#include <unistd.h>

#include <cstddef>

extern "C" void* malloc(std::size_t size) {
  static void* (*next)(std::size_t) = nullptr;
  static bool told = false;
  if (next == nullptr) next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, "malloc"));
  if (size == 64 * sizeof(int) && !told) told = write(STDOUT_FILENO, "seen\n", 5) > 0;
  return next(size);
}
