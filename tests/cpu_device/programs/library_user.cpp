// Has no CUDA of its own. It opens the library that it is given, twice, or else is linked to one.

#include <dlfcn.h>

#include <cstdio>

extern "C" [[gnu::weak]] int count();

int main(int argc, char** argv) {
  if (argc == 1) return std::printf("%d\n", count()) < 0 ? 1 : 0;
  for (int round = 0; round < 2; ++round) {
    void* library = dlopen(argv[1], RTLD_NOW);
    if (library == nullptr) return 1;
    std::printf("%d\n", reinterpret_cast<int (*)()>(dlsym(library, "count"))());
    dlclose(library);
  }
}
